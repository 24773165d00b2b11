// Why the model said what it said about one case.

// Okabe and Ito's colours, which colour-blind readers tell apart. The positive class is orange.
const CLASS_COLOURS = [[230, 159, 0], [86, 180, 233], [0, 158, 115], [204, 121, 167], [240, 228, 66], [213, 94, 0], [0, 114, 178]];
const CLASS_ORDER = [...new Set([cohort.positive, ...cohort.classes])];
const TRAINING_SUBJECTS = new Set(cohort.training.filter(({ shown }) => shown).map(({ subject }) => subject));
// Neurons with the same words are one kind of tissue.
const KINDS = [...new Set(cohort.neurons.words)].map((kind) => range(NEURONS).filter((neuron) => cohort.neurons.words[neuron] === kind));
const LISTED = 3;
const HOLLOW = "A hollow square counts because this tumour has little of that neuron.";

const classColour = (label) => CLASS_COLOURS[CLASS_ORDER.indexOf(label) % CLASS_COLOURS.length] ?? [170, 170, 170];
const className = (label) => el("span.class", { title: label }, swatch(classColour(label)), label);
const share = (value) => value.toFixed(3);
const isLabelled = (record) => record.label !== null;
const isWrong = (record) => isLabelled(record) && record.prediction !== record.label;
const wasSeen = (record) => !record.out_of_fold && TRAINING_SUBJECTS.has(record.subject);

function provenance(record) {
  if (record.out_of_fold) return "Cross-validated: called by models that never saw it.";
  if (wasSeen(record)) return "The model was trained on this tumour, so a right call is no evidence.";
  return "Called by the final model.";
}

function verdict(record, reason) {
  const outcome = isWrong(record) ? el("b.wrong", {}, "✗ wrong") : el("span.right", {}, "✓ right");
  const score = el("span.hint", { title: `A higher score means ${cohort.positive}.` }, `score ${signed(record.score)}`);
  const rows = [
    ["Prediction", className(record.prediction), score],
    ["Label", isLabelled(record) ? [className(record.label), outcome] : el("span.hint", {}, "none given")],
  ];
  const dissent = `The reasons shown are the final model's, which says ${reason.towards}.`;
  return el(
    "section.verdict",
    {},
    el("dl", {}, rows.map(([name, ...value]) => [el("dt", {}, name), el("dd", {}, value)])),
    el(wasSeen(record) ? "p.remark" : "p.hint", {}, provenance(record)),
    reason.towards !== record.prediction && el("p.remark", {}, dissent),
    record.remarks.map((remark) => el("p.remark", {}, remark)),
  );
}

/** The kinds of tissue that count most for one side. `excess` is below zero for scarce neurons. */
function strongestTissue(record, reason, sign, excess, choice) {
  const { colours, words } = cohort.neurons;
  const push = (neurons) => sign * sum(neurons.map((neuron) => reason.shares[neuron]));
  const telling = KINDS.filter((neurons) => push(neurons) > 0).sort((first, second) => push(second) - push(first));
  const rows = telling.slice(0, LISTED).map((neurons) => {
    const chief = neurons.reduce((best, neuron) => (push([neuron]) > push([best]) ? neuron : best));
    const amount = sum(neurons.map(excess)) >= 0 ? "Much" : neurons.some((neuron) => record.map[neuron]) ? "Little" : "None";
    const text = el("span", {}, el("b", {}, `${amount}: `), words[chief]);
    const parts = [swatch(colours[chief]), text, el("span.hint", {}, share(push(neurons)))];
    const title = `Light up neuron ${neurons.map((neuron) => neuron + 1).join(", ")}`;
    return button(parts, title, (event) => choice.pick(neurons, event));
  });
  const label = className(sign > 0 ? reason.towards : reason.against);
  return el("section.reasons", {}, el("h3", {}, "For", label, el("span.hint", {}, `${share(push(telling.flat()))} in all`)), rows);
}

/** How the shares add up, which is not to the score above when that was cross-validated. */
function balance(record, { shares, offset, towards }) {
  const model = record.out_of_fold ? "The final model, which was trained on this tumour," : "The model";
  const parts = `the neurons give ${signed(sum(shares))} and its cut-off ${signed(offset)}`;
  return el("p.balance.hint", {}, `${model} is ${signed(sum(shares) + offset)} for ${towards}: ${parts}. ${HOLLOW}`);
}

/** A class's prototype, or the mean of its prototypes. */
function classMap(label) {
  const maps = cohort.prototypes.filter((prototype) => prototype.label === label).map(({ map }) => map);
  return range(NEURONS).map((neuron) => sum(maps.map((map) => map[neuron])) / maps.length);
}

function mostSimilar(record) {
  const distance = ({ map }) => Math.sqrt(sum(map.map((value, neuron) => (value - record.map[neuron]) ** 2)));
  const ranked = cohort.training
    .filter((tumour) => !(tumour.shown && tumour.subject === record.subject))
    .map((tumour) => ({ ...tumour, distance: distance(tumour) }))
    .sort((first, second) => first.distance - second.distance);
  const card = (tumour) => {
    const shown = tumour.shown && RECORDS.get(tumour.subject);
    const link = shown ? { href: caseAddress(shown) } : {};
    const captions = [el("span.name", {}, tumour.subject), el("span.hint", {}, `${rounded(tumour.distance)} away`)];
    return el("a", { ...link, title: tumour.subject }, shown && preview(shown), thumbnail(tumour.map), captions);
  };
  return CLASS_ORDER.map((label) => {
    const cards = ranked.filter((tumour) => tumour.label === label).slice(0, LISTED).map(card);
    const heading = el("h3", {}, "Most similar", className(label), el("span.hint", {}, "in training"));
    return el("section.similar", {}, heading, el("div", {}, cards));
  });
}

function reasonParts(record, { reason }, choice) {
  const { shares, towards, against } = reason;
  const [own, rival] = [towards, against].map(classMap);
  // A neuron also counts by being scarce: the tumour has less of it than the classes' midpoint.
  const excess = (neuron) => record.map[neuron] - (own[neuron] + rival[neuron]) / 2;
  const isScarce = (neuron) => excess(neuron) < 0;
  const cells = signedCells(shares, classColour(towards), classColour(against), isScarce);
  const push = (neurons) => {
    const total = sum(neurons.map((neuron) => shares[neuron]));
    return `${share(Math.abs(total))} for ${total < 0 ? against : towards}`;
  };
  // Scaled to the neurons that this tumour has, as only they can be drawn on it.
  const strongest = largest(shares.filter((_, neuron) => record.map[neuron] > 0)) || 1;
  const legend = () => [className(towards), className(against)];
  const map = figure(pickableGrid(choice, cells), el("b", {}, "Share in the call"), legend());
  map.title = HOLLOW;
  return {
    heading: verdict(record, reason),
    map,
    layer: {
      name: "Evidence",
      legend: legend(),
      colourOf: (neuron) => [...cells(neuron)[0], Math.sqrt(Math.abs(shares[neuron]) / strongest)],
      readout: (neuron) => push([neuron]),
    },
    facts: (neurons) => [`Counts ${push(neurons)}${neurons.every(isScarce) ? ", by being scarce" : ""}`],
    below: [[1, -1].map((sign) => strongestTissue(record, reason, sign, excess, choice)), balance(record, reason)],
    beside: mostSimilar(record),
  };
}
