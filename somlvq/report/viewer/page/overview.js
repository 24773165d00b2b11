// The cohort: every tumour's map to sort and filter, beside the prototypes.

const CARDS_AT_ONCE = 100;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const OUTCOMES = {
  "Any outcome": () => true,
  Wrong: isWrong,
  Right: (record) => isLabelled(record) && !isWrong(record),
  "With remarks": (record) => record.remarks.length > 0,
};

/** How far a score leans to the call that was made, so that the surest errors come first. */
function conviction({ score, prediction }) {
  return prediction === cohort.positive ? score : -score;
}

function sortOrders(choice) {
  const activation = (record) => sum([...choice.selected].map((neuron) => record.map[neuron]));
  return {
    score: (a, b) => b.score - a.score,
    subject: (a, b) => byText(a.subject, b.subject),
    class: (a, b) => byText(a.label ?? "", b.label ?? "") || b.score - a.score,
    cohort: (a, b) => byText(a.cohort, b.cohort) || b.score - a.score,
    volume: (a, b) => b.volume_ml - a.volume_ml,
    error: (a, b) => isWrong(b) - isWrong(a) || (isWrong(a) ? 1 : -1) * (conviction(b) - conviction(a)),
    "chosen neurons": (a, b) => activation(b) - activation(a),
  };
}

function valueFilter(name, everything, valueOf) {
  const values = [...new Set(cohort.cases.map(valueOf))].sort(byText);
  const node = menu(name, [everything, ...values.map((value) => value ?? "(none)")]);
  return { node, keeps: (record) => !node.selectedIndex || valueOf(record) === values[node.selectedIndex - 1] };
}

function rangeFilter(name, caption, valueOf) {
  const [low, high] = ["from", "to"].map((end) =>
    el("input", { type: "number", step: "any", placeholder: end, name: `${name}-${end}`, ariaLabel: `${caption} ${end}` }),
  );
  // An empty box reads as NaN, which no comparison is true of.
  const keeps = (record) => !(valueOf(record) < low.valueAsNumber || valueOf(record) > high.valueAsNumber);
  return { node: el(".group", {}, el("span.hint", {}, caption), low, high), keeps };
}

function cohortFilters() {
  const search = el("input", { type: "search", name: "subject", placeholder: "Find a subject" });
  const outcome = menu("outcome", Object.keys(OUTCOMES));
  return [
    { node: search, keeps: ({ subject }) => subject.toLowerCase().includes(search.value.trim().toLowerCase()) },
    valueFilter("class", "Any class", (record) => record.label),
    valueFilter("cohort", "Any cohort", (record) => record.cohort),
    { node: outcome, keeps: (record) => OUTCOMES[outcome.value](record) },
    rangeFilter("score", "Score", (record) => record.score),
    rangeFilter("volume", "ml", (record) => record.volume_ml),
  ];
}

function tumourCard(record) {
  const line = (...parts) => el("span.line", {}, parts);
  const remarks = record.remarks.length > 0 && el("b.flag", { title: record.remarks.join("\n") }, "!");
  const mark = isWrong(record) ? "✗ " : isLabelled(record) ? "✓ " : "";
  const call = el(isWrong(record) ? "span.name.wrong" : "span.name.hint", {}, `${mark}called ${record.prediction}`);
  return el(
    isWrong(record) ? "a.card.error" : "a.card",
    { href: caseAddress(record), title: `${record.subject}\n${provenance(record)}` },
    line(el("b.name", {}, record.subject), remarks),
    thumbnail(record.map),
    preview(record),
    line(isLabelled(record) ? className(record.label) : el("span.hint", {}, "no label"), signed(record.score)),
    line(call),
    line(el("span.name.hint", {}, record.cohort), el("span.hint", {}, `${rounded(record.volume_ml)} ml`)),
  );
}

/** Cards are added as the end of the list comes near, so that a large cohort sorts like a small one. */
function cardList() {
  const list = el(".cards");
  const cards = new Map();
  const card = (record) => cards.get(record) ?? cards.set(record, tumourCard(record)).get(record);
  let waiting = [];
  const extend = () => {
    end.disconnect();
    list.append(...waiting.splice(0, CARDS_AT_ONCE).map(card));
    if (waiting.length) end.observe(list.lastChild);
  };
  const end = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && extend(), { root: list, rootMargin: "100%" });
  list.show = (records) => {
    waiting = [...records];
    fill(list, !records.length && el("p.hint", {}, "No tumour matches."));
    extend();
    list.scrollTop = 0;
  };
  return list;
}

function prototypesPanel(choice) {
  const inOrder = CLASS_ORDER.flatMap((name) => cohort.prototypes.filter(({ label }) => label === name));
  const prototypes = inOrder.map(({ label, map }) => figure(pickableGrid(choice, activationCells(map)), className(label)));
  const maps = CLASS_ORDER.map(classMap);
  const difference = (label, at) => {
    const others = maps.filter((_, other) => other !== at);
    const values = maps[at].map((value, neuron) => value - sum(others.map((map) => map[neuron])) / others.length);
    const rival = others.length === 1 ? CLASS_ORDER[1] : "the others";
    const grid = pickableGrid(choice, signedCells(values, classColour(label), others.length === 1 ? classColour(rival) : classColour(null)));
    return figure(grid, el("b", {}, "Difference: more in"), className(label), className(rival));
  };
  const differences = CLASS_ORDER.slice(0, maps.length === 2 ? 1 : undefined).map(difference);
  const key = figure(pickableGrid(choice, activationCells(range(NEURONS).fill(1))), el("b", {}, "Every neuron"), NEURON_LAYER.legend);
  const facts = (neurons) =>
    CLASS_ORDER.map((label, at) => [className(label), ` prototype: ${rounded(sum(neurons.map((neuron) => maps[at][neuron])))}`]);
  const hint = "Point at a neuron to read it. Click or drag to put first the tumours that have most of it.";
  const meaning = "A square is a neuron: one kind of tissue. The larger it is, the more of the tumour is of that kind. The model compares a tumour's map with each class's prototype.";
  const heading = el("section", {}, el("h3", {}, "Prototypes"), el("p.hint", {}, meaning));
  return el("aside", {}, heading, el(".maps", {}, prototypes, differences, key), neuronCard(choice, el("p.hint", {}, hint), { facts }));
}

function scoreSources() {
  const folded = cohort.cases.filter((record) => record.out_of_fold).length;
  const seen = cohort.cases.filter(wasSeen).length;
  const sources = [
    `A higher score means ${cohort.positive}.`,
    folded && `${folded} cross-validated.`,
    seen && `${seen} called by a model trained on them, which is no evidence.`,
  ];
  return el(seen ? "span.remark" : "span.hint", {}, sources.filter(Boolean).join(" "));
}

/** Show each tumour as its map or as one channel. The similar tumours of a case follow the channel. */
function pictureMenu(list) {
  const node = menu("show", ["activation map", ...cohort.channels.map(({ name }) => name)], () => {
    const channel = Math.max(node.selectedIndex - 1, 0);
    list.classList.toggle("slices-shown", node.selectedIndex > 0);
    document.body.style.setProperty("--tile", `${(100 * channel) / (cohort.channels.length - 1 || 1)}%`);
  });
  return el(".group", {}, el("span.hint", {}, "Show"), node);
}

function openMode() {
  const choice = new NeuronChoice();
  const [filters, orders] = [cohortFilters(), sortOrders(choice)];
  const sort = menu("sort", Object.keys(orders));
  const [list, count] = [cardList(), el("span.count")];
  let shown = [];
  let reversed = false;
  function update() {
    shown = cohort.cases.filter((record) => filters.every(({ keeps }) => keeps(record))).sort(orders[sort.value]);
    if (reversed) shown.reverse();
    reverse.setAttribute("aria-pressed", reversed);
    list.show(shown);
    fill(count, `${shown.length < RECORDS.size ? `${shown.length} of ` : ""}${counted(RECORDS.size, "tumour")}`);
  }
  const reverse = button("Reverse", "Reverse the order", () => {
    reversed = !reversed;
    update();
  });
  choice.watch((selectionChanged) => {
    if (!selectionChanged) return;
    sort.value = choice.selected.size ? "chosen neurons" : "score";
    update();
  });
  update();
  const sorting = el(".group", { oninput: update }, el("span.hint", {}, "Sort by"), sort, reverse);
  const finding = el(".toolbar", { oninput: update }, filters.map(({ node }) => node));
  const showing = el(".toolbar", {}, sorting, pictureMenu(list), scoreSources());
  const header = el("header", {}, el("h1", {}, cohort.title), count, el("span.hint.last", {}, DISCLAIMER));
  const overview = el(".page.cohort", {}, header, el("main", {}, finding, showing, list), prototypesPanel(choice));
  return { overview, choice, order: () => shown, parts: reasonParts };
}

start(openMode());
