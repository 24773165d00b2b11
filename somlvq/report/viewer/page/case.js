// The page of one case, and moving between the cohort and its cases.

const NEURON_LAYER = {
  name: "Neurons",
  legend: "Like colours, like tissue",
  colourOf: (neuron) => cohort.neurons.colours[neuron],
  readout: (neuron) => `Neuron ${neuron + 1}`,
};
const DISCLAIMER = "Research software, not a medical device.";

// Kept from case to case.
const preferences = { overlay: NO_OVERLAY, opacity: 0.75, contour: true };

const figure = (canvas, ...caption) => el("figure", {}, canvas, el("figcaption", {}, caption));

/**
 * `mode` supplies what differs between the open viewer and the blinded one: `order()` of the cases,
 * and `parts(record, loaded, choice)` with any of: heading, layer, map, facts, below, beside, keys.
 */
function casePage(record, loaded, mode, choice) {
  const parts = mode.parts(record, loaded, choice);
  const box = new Lightbox(loaded, choice, [NEURON_LAYER, parts.layer].filter(Boolean), preferences);
  const counts = range(NEURONS).map((neuron) => sum(box.counts.map((slice) => slice[neuron])));
  const amount = (neurons) => {
    const part = sum(neurons.map((neuron) => counts[neuron])) / sum(counts);
    return part ? `${percent(part)} · ${rounded(part * record.volume_ml)} ml` : "not in this tumour";
  };
  const idle = [
    el("h3", {}, "Whole tumour", el("span.hint", {}, "mean values")),
    profile(loaded.means),
    el("p.hint", {}, "Click or drag over a map to light up those neurons' voxels. Point at the tumour to find a voxel's neuron."),
  ];
  const map = figure(pickableGrid(choice, activationCells(record.map)), el("b", {}, "Activation map"), "Larger: more voxels");
  const card = neuronCard(choice, idle, { amount, facts: parts.facts });
  const column = el(".column", {}, parts.heading, el(".maps", {}, map, parts.map), card, parts.below);
  const aside = el("aside", {}, column, parts.beside && el(".column", {}, parts.beside));
  return { nodes: [box.node, aside], keys: { ...box.toolbar.keys, ...parts.keys } };
}

function caseHeader(record, order) {
  const at = order.indexOf(record);
  const neighbour = (step) => at >= 0 && order[at + step];
  const go = (step) => () => neighbour(step) && (location.hash = caseAddress(neighbour(step)));
  const arrow = (text, title, step) => Object.assign(button(text, title, go(step)), { disabled: !neighbour(step) });
  const node = el(
    "header",
    {},
    el("a.back", { href: "#" }, "‹ All cases"),
    el("h1", { title: record.subject }, record.subject),
    el("span.hint", {}, [record.cohort, `${rounded(record.volume_ml)} ml`].filter(Boolean).join(" · ")),
    el("span.hint.last", {}, DISCLAIMER),
    el("nav", {}, arrow("‹", "Previous case (←)", -1), at >= 0 && `${at + 1} of ${order.length}`, arrow("›", "Next case (→)", 1)),
  );
  return { node, keys: { ArrowLeft: go(-1), ArrowRight: go(1) } };
}

/** Show `mode.overview`, or the case that the address names, now and whenever it changes. */
function start(mode) {
  const page = el(".page.case", { hidden: true });
  let keys = {};
  let visits = 0;
  let choice = mode.choice; // Chosen neurons stay lit from the cohort to a case, and on to the next.
  async function route() {
    const visit = ++visits;
    const record = addressedCase();
    const header = record && caseHeader(record, mode.order());
    keys = header?.keys ?? {};
    let nodes = [];
    if (record) {
      try {
        const loaded = await loadCase(record);
        if (visit !== visits) return;
        choice = new NeuronChoice(choice?.selected);
        const shown = casePage(record, loaded, mode, choice);
        nodes = shown.nodes;
        keys = { ...keys, ...shown.keys };
      } catch (error) {
        if (visit !== visits) return;
        const advice = "Copy or unzip the viewer's whole folder, and open it in a browser from 2023 or later.";
        nodes = el("p.failure", {}, `This case could not be opened: ${error.message}. ${advice}`);
      }
    }
    if (!record) choice = mode.choice;
    fill(page, header?.node, nodes);
    page.hidden = !record;
    mode.overview.classList.toggle("away", Boolean(record));
    document.title = `${record?.subject ?? cohort.title} – somlvq`;
  }
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    event.preventDefault();
    action(event);
  });
  window.addEventListener("hashchange", route);
  fill(document.body, mode.overview, page);
  route();
}
