// Why the model said what it said about one case.

// Okabe and Ito's colours, which colour-blind readers tell apart. The positive class is orange.
const CLASS_COLOURS = [[230, 159, 0], [86, 180, 233], [0, 158, 115], [204, 121, 167], [240, 228, 66], [213, 94, 0], [0, 114, 178]];
const CLASS_ORDER = [...new Set([cohort.positive, ...cohort.classes])];
const TRAINING_SUBJECTS = new Set(cohort.training.map((tumour) => tumour.subject));
const RECORDS = new Map(cohort.cases.map((record) => [record.subject, record]));
const LISTED = 3;

const classColour = (label) => CLASS_COLOURS[CLASS_ORDER.indexOf(label) % CLASS_COLOURS.length] ?? [170, 170, 170];
const className = (label) => el("span.class", { title: label }, swatch(classColour(label)), label);
const isLabelled = (record) => record.label !== null;
const isWrong = (record) => isLabelled(record) && record.prediction !== record.label;
const wasSeen = (record) => !record.out_of_fold && TRAINING_SUBJECTS.has(record.subject);

function provenance(record) {
  if (record.out_of_fold) return "Cross-validated: called by models that never saw this tumour.";
  if (wasSeen(record)) return "The model was trained on this tumour, so a right call is no evidence.";
  return "Called by the final model, which was not trained on this tumour.";
}

function verdict(record, reason) {
  const outcome = isWrong(record) ? el("b.wrong", {}, "✗ wrong") : el("span.right", {}, "✓ right");
  const rows = [
    ["Prediction", className(record.prediction), isLabelled(record) && outcome],
    ["Label", isLabelled(record) ? className(record.label) : el("span.hint", {}, "none given")],
    ["Score", signed(record.score), el("span.hint", {}, `higher means ${cohort.positive}`)],
  ];
  const dissent = `The reasons below are the final model's, which says ${reason.towards}.`;
  return el(
    "section.verdict",
    {},
    el("dl", {}, rows.map(([name, ...value]) => [el("dt", {}, name), el("dd", {}, value)])),
    el(wasSeen(record) ? "p.remark" : "p.hint", {}, provenance(record)),
    reason.towards !== record.prediction && el("p.remark", {}, dissent),
    record.remarks.map((remark) => el("p.remark", {}, remark)),
  );
}

/** The neurons that count most for one side. A neuron also counts by being scarce. */
function strongestNeurons(record, reason, sign, choice) {
  const label = sign > 0 ? reason.towards : reason.against;
  const [first, second] = [reason.towards, reason.against].map(classMap);
  const push = (neuron) => sign * reason.shares[neuron];
  const ranked = range(NEURONS).filter((neuron) => push(neuron) > 0).sort((a, b) => push(b) - push(a));
  const rows = ranked.slice(0, LISTED).map((neuron) => {
    const isPlentiful = record.map[neuron] > (first[neuron] + second[neuron]) / 2;
    const amount = isPlentiful ? "Much" : record.map[neuron] ? "Little" : "None";
    const words = el("span", {}, el("b", {}, `${amount}: `), cohort.neurons.words[neuron]);
    const parts = [swatch(cohort.neurons.colours[neuron]), words, el("span.hint", {}, rounded(push(neuron)))];
    const row = button(parts, `Neuron ${neuron + 1}`, (event) => choice.pick([neuron], event));
    row.onpointerenter = () => choice.point(neuron);
    row.onpointerleave = () => choice.point(null);
    return row;
  });
  const cutOff = sign * reason.offset >= 0.005 ? `, and ${rounded(sign * reason.offset)} from the cut-off` : "";
  const total = el("span.hint", {}, `${rounded(sum(ranked.map(push)))} in all${cutOff}`);
  return el("section.reasons", {}, el("h3", {}, "For", className(label), total), rows);
}

/** A class's prototype, or the mean of its prototypes. */
function classMap(label) {
  const maps = cohort.prototypes.filter((prototype) => prototype.label === label).map(({ map }) => map);
  return range(NEURONS).map((neuron) => sum(maps.map((map) => map[neuron])) / maps.length);
}

function mostSimilar(record) {
  const sight = thumbnailSight();
  const distance = ({ map }) => Math.sqrt(sum(map.map((value, neuron) => (value - record.map[neuron]) ** 2)));
  const ranked = cohort.training
    .filter((tumour) => tumour.subject !== record.subject)
    .map((tumour) => ({ ...tumour, distance: distance(tumour) }))
    .sort((first, second) => first.distance - second.distance);
  const card = (tumour) => {
    const link = RECORDS.has(tumour.subject) ? { href: caseAddress(tumour) } : {};
    const captions = [el("span.name", {}, tumour.subject), el("span.hint", {}, `distance ${rounded(tumour.distance)}`)];
    return el("a", { ...link, title: tumour.subject }, thumbnail(tumour.map, sight), captions);
  };
  return CLASS_ORDER.map((label) => {
    const cards = ranked.filter((tumour) => tumour.label === label).slice(0, LISTED).map(card);
    const heading = el("h3", {}, "Most similar", className(label), el("span.hint", {}, "in training"));
    return el("section.similar", {}, heading, el("div", {}, cards));
  });
}

function reasonParts(record, { reason }, choice) {
  const { shares, towards, against } = reason;
  const cells = signedCells(shares, classColour(towards), classColour(against));
  const push = (share) => (share ? `${rounded(Math.abs(share))} for ${share > 0 ? towards : against}` : "nothing");
  // Scaled to the neurons that this tumour has, as only they can be drawn on it.
  const strongest = largest(shares.filter((_, neuron) => record.map[neuron] > 0)) || 1;
  return {
    heading: verdict(record, reason),
    map: figure(pickableGrid(choice, cells), el("b", {}, "Share in the prediction"), className(towards), className(against)),
    layer: {
      name: "Evidence",
      legend: [className(towards), className(against)],
      colourOf: (neuron) => [...cells(neuron)[0], Math.sqrt(Math.abs(shares[neuron]) / strongest)],
      readout: (neuron) => push(shares[neuron]),
    },
    facts: (neurons) => [`Counts ${push(sum(neurons.map((neuron) => shares[neuron])))}`],
    below: [[1, -1].map((sign) => strongestNeurons(record, reason, sign, choice)), mostSimilar(record)],
  };
}
