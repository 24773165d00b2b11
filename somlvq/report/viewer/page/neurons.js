// Which neurons are chosen or pointed at, and what they are in words and numbers.

const LIT = [255, 64, 200];

class NeuronChoice {
  pointed = null;
  #watchers = [];

  constructor(neurons = []) {
    this.selected = new Set(neurons);
  }

  /** `watcher` is told whether the selection changed, rather than just the neuron pointed at. */
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  select(neurons) {
    this.selected = new Set(neurons);
    for (const watcher of this.#watchers) watcher(true);
  }

  /** Choose as a file list does: Shift or Ctrl adds or takes away; the same again lets go. */
  pick(neurons, event, before = this.selected) {
    const held = neurons.every((neuron) => before.has(neuron));
    if (event.shiftKey || event.ctrlKey || event.metaKey) {
      const others = [...before].filter((neuron) => !neurons.includes(neuron));
      this.select(held ? others : [...others, ...neurons]);
    } else {
      this.select(held && before.size === neurons.length ? [] : neurons);
    }
  }

  point(neuron) {
    if (neuron === this.pointed) return;
    this.pointed = neuron;
    for (const watcher of this.#watchers) watcher(false);
  }

  /** The neurons that a description should be about. A brush's selection outranks its tip. */
  get described() {
    const { pointed, selected } = this;
    return pointed === null || selected.has(pointed) ? [...selected] : [pointed];
  }
}

function swatch(colour) {
  const node = el("span.swatch");
  node.style.background = css(colour);
  return node;
}

/** A calibrated value for each channel, as a dot on the range of all neurons. */
function profile(values) {
  const rows = cohort.channels.map(({ name, unenhanced }, channel) => {
    const all = cohort.neurons.values.map((row) => row[channel]);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const dot = el("i");
    dot.style.left = `${100 * clamp((values[channel] - low) / (high - low || 1), 0, 1)}%`;
    const enhances = unenhanced !== null && values[unenhanced] > 0;
    const gain = enhances && `${signed(100 * (values[channel] / values[unenhanced] - 1), 0)}%`;
    return [
      el("span.name", { title: name }, name),
      el("span.track", {}, dot),
      el("span.value", {}, rounded(values[channel])),
      el("span.gain.hint", enhances ? { title: `Enhancement over ${cohort.channels[unenhanced].name}` } : {}, gain),
    ];
  });
  return el(".profile", { title: "Calibrated value, between the darkest and the brightest neuron" }, rows);
}

/**
 * A box that describes the neurons chosen or pointed at, and shows `idle` while there are none.
 * `amount` adds to its heading, and `facts` adds lines.
 */
function neuronCard(choice, idle, { amount, facts }) {
  const card = el("section.neuron");
  card.style.setProperty("--channels", cohort.channels.length);
  const { colours, values, words } = cohort.neurons;
  const describe = () => {
    const neurons = choice.described;
    if (!neurons.length) return fill(card, idle);
    const [first] = neurons;
    const alone = neurons.length === 1;
    const alike = neurons.every((neuron) => words[neuron] === words[first]);
    const mean = (_, channel) => sum(neurons.map((neuron) => values[neuron][channel])) / neurons.length;
    fill(
      card,
      el(
        "h3",
        {},
        alone && swatch(colours[first]),
        el("b", {}, alone ? `Neuron ${first + 1}` : counted(neurons.length, "neuron")),
        amount && el("span.name.hint", {}, amount(neurons)),
        choice.selected.size > 0 && button("Clear", "Esc", () => choice.select([])),
      ),
      el("p.words", {}, alike ? words[first] : "The mean of these neurons"),
      profile(cohort.channels.map(mean)),
      facts?.(neurons).map((fact) => el("p.fact", {}, fact)),
    );
  };
  choice.watch(describe);
  describe();
  return card;
}
