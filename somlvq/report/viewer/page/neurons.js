// Which neurons are chosen or pointed at, and what they are in words and numbers.

const LIT = [255, 64, 200];

class NeuronChoice {
  selected = new Set();
  pointed = null;
  #watchers = [];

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

/** A neuron's calibrated value in each channel, as a dot on the range of all neurons. */
function neuronProfile(neurons) {
  const { values } = cohort.neurons;
  const rows = cohort.channels.map(({ name }, channel) => {
    const all = values.map((row) => row[channel]);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const value = sum(neurons.map((neuron) => all[neuron])) / neurons.length;
    const dot = el("i");
    dot.style.left = `${(100 * (value - low)) / (high - low || 1)}%`;
    return [el("span.name", { title: name }, name), el("span.track", {}, dot), el("span", {}, rounded(value))];
  });
  return el(".profile", { title: "Calibrated value, between the darkest and the brightest neuron" }, rows);
}

/** A box that describes the neurons chosen or pointed at. `facts` adds lines about them. */
function neuronCard(choice, hint, facts) {
  const card = el("section.neuron");
  card.style.setProperty("--channels", cohort.channels.length);
  const describe = () => {
    const neurons = choice.described;
    if (!neurons.length) return fill(card, el("p.hint", {}, hint));
    const [first] = neurons;
    const alone = neurons.length === 1;
    fill(
      card,
      el(
        "h3",
        {},
        alone && swatch(cohort.neurons.colours[first]),
        alone ? `Neuron ${first + 1}` : counted(neurons.length, "neuron"),
        choice.selected.size > 0 && button("Clear", "Esc", () => choice.select([])),
      ),
      el("p.words", {}, alone ? cohort.neurons.words[first] : "Their mean values:"),
      neuronProfile(neurons),
      facts(neurons).map((fact) => el("p.fact", {}, fact)),
    );
  };
  choice.watch(describe);
  describe();
  return card;
}
