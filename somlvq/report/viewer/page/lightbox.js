// A case's panels on linked slices: what they show, and how they are laid out.

const CONTOUR_COLOURS = { Tumour: "#ffe14d", Reference: "#00c060" };
const UNDERLAY_WHITE = 140; // Faint colours would be lost on bright tissue.

/** Phases of one series start on one window and keep it together, so that enhancement shows. */
function startingWindows(volume) {
  const family = cohort.channels.map(({ divisor }, channel) => divisor ?? channel);
  const windows = new Map();
  for (const key of new Set(family)) {
    const members = volume.channels.filter((_, channel) => family[channel] === key);
    const low = Math.min(...members.map((member) => member.window[0]));
    const high = Math.max(...members.map((member) => member.window[1]));
    const width = high - low || 1;
    windows.set(key, { level: (low + high) / 2, width, startingWidth: width });
  }
  return family.map((key) => windows.get(key));
}

class Lightbox {
  /** `layers` are the overlays on offer: each has a name, a legend and `colourOf(neuron)`. */
  constructor(loaded, choice, layers, preferences) {
    Object.assign(this, { loaded, choice, layers, preferences });
    this.panels = [
      ...cohort.channels.map((_, channel) => new Panel(channel)),
      ...layers.map((layer) => new Panel(0, layer)),
    ];
    this.grid = el(".panels", {}, this.panels.map((panel) => panel.node));
    this.slider = el("canvas.slider", { title: "Area of the contour, and of the lit voxels, in each slice" });
    this.position = el("span.position");
    this.toolbar = new Toolbar(this);
    const footer = el(".slices", {}, this.position, this.slider);
    this.node = el("main.lightbox", {}, this.toolbar.node, this.grid, footer);
    this.enlarged = null;
    this.pixel = null;
    this.show("Tumour", loaded.tumour.acquiredPlane);
    this.#revealSelection();
    listenToPointer(this);
    choice.watch((selectionChanged) => selectionChanged && this.#revealSelection());
    new ResizeObserver(() => this.draw()).observe(this.grid);
  }

  show(region, plane) {
    const volume = region === "Tumour" ? this.loaded.tumour : this.loaded.reference;
    if (region !== this.region) this.windows = startingWindows(volume);
    Object.assign(this, { region, plane, stack: new Stack(volume, plane), pixel: null });
    this.view = { zoom: 1, x: 0, y: 0 };
    this.counts = this.stack.countNeurons();
    this.areas = this.counts.map(sum);
    this.slice = this.areas.indexOf(largest(this.areas));
    this.draw();
  }

  reset() {
    this.windows = startingWindows(this.stack.volume);
    this.view = { zoom: 1, x: 0, y: 0 };
    this.enlarged = null;
    this.draw();
  }

  goTo(slice) {
    this.slice = clamp(slice, 0, this.areas.length - 1);
    this.draw();
  }

  /** The neuron of a pixel of this slice, or null outside the tumour. */
  neuronAt(pixel) {
    const label = this.region === "Tumour" ? this.stack.volume.labels[this.#voxelAt(pixel)] : 0;
    return label ? label - 1 : null;
  }

  /** Mark one pixel in every panel, with its calibrated values and its neuron. */
  point(pixel) {
    this.pixel = pixel;
    const voxel = this.#voxelAt(pixel);
    const neuron = this.neuronAt(pixel);
    for (const panel of this.#visiblePanels()) {
      panel.showCursor(voxel === null ? null : pixel);
      const text = panel.layer
        ? neuron !== null && panel.layer.readout(neuron)
        : voxel !== null && rounded(this.stack.volume.value(panel.channel, voxel));
      write(panel.readout, text || "");
    }
    this.choice.point(neuron);
  }

  draw() {
    if (!this.grid.clientWidth) return;
    const { stack, preferences } = this;
    const panels = this.#layOut();
    const [size, sliderSize] = [panels[0].node, this.slider].map(sizeOf);
    const voxels = (this.voxels = stack.voxels(this.slice));
    const contour = preferences.contour ? contourRuns(stack, voxels) : [];
    const overlays = new Map();
    for (const panel of panels) {
      const layer = panel.layer ?? this.layers.find(({ name }) => name === preferences.overlay);
      const shown = this.windows[panel.channel];
      const grey = greyImage(stack, voxels, panel.channel, shown, panel.layer ? UNDERLAY_WHITE : 255);
      if (!overlays.has(layer)) overlays.set(layer, this.#overlay(layer));
      panel.draw(size, stack, this.view, grey, overlays.get(layer), contour, CONTOUR_COLOURS[this.region]);
      if (!panel.layer) write(panel.corner, `W ${rounded(shown.width)}  L ${rounded(shown.level)}`);
    }
    this.#drawSlider(sliderSize);
    this.toolbar.update();
    if (this.pixel) this.point(this.pixel);
  }

  #voxelAt(pixel) {
    const { right, down } = this.stack;
    const [x, y] = pixel ?? [-1, -1];
    const inside = x >= 0 && x < right.count && y >= 0 && y < down.count;
    return inside ? this.voxels[y * right.count + x] : null;
  }

  #overlay(layer) {
    const { selected } = this.choice;
    if (this.region !== "Tumour" || !(layer || selected.size)) return null;
    return overlayImage(this.stack, this.voxels, (neuron) => {
      if (selected.size && !selected.has(neuron)) return null;
      const [red, green, blue, strength = 1] = layer ? layer.colourOf(neuron) : LIT;
      return [red, green, blue, strength * this.preferences.opacity];
    });
  }

  #visiblePanels() {
    const wanted = this.panels.filter((panel) => this.region === "Tumour" || !panel.layer);
    return wanted.includes(this.enlarged) ? [this.enlarged] : wanted;
  }

  /** Use the number of columns that makes the pictures largest. */
  #layOut() {
    const panels = this.#visiblePanels();
    const { right, down } = this.stack;
    const scale = (columns) =>
      Math.min(
        this.grid.clientWidth / columns / (right.count * right.mm),
        this.grid.clientHeight / Math.ceil(panels.length / columns) / (down.count * down.mm),
      );
    const choices = range(panels.length).map((at) => at + 1);
    const columns = choices.reduce((best, count) => (scale(count) > scale(best) ? count : best));
    this.grid.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
    for (const panel of this.panels) panel.node.hidden = !panels.includes(panel);
    return panels;
  }

  #litAreas() {
    const lit = this.region === "Tumour" ? [...this.choice.selected] : [];
    return this.counts.map((counts) => sum(lit.map((neuron) => counts[neuron])));
  }

  /** A click must show something: if this slice has none of the chosen voxels, go to their best. */
  #revealSelection() {
    if (this.choice.selected.size && this.region !== "Tumour") this.show("Tumour", this.plane);
    const lit = this.#litAreas();
    this.goTo(lit[this.slice] || !largest(lit) ? this.slice : lit.indexOf(largest(lit)));
  }

  #drawSlider(size) {
    const { areas, slice, stack } = this;
    const plane = stack.tilt < 5 ? this.plane : `${this.plane}, oblique by ${stack.tilt.toFixed(0)}°`;
    const spacing = `${+stack.through.mm.toFixed(1)} mm apart`;
    fill(this.position, el("b", {}, `Slice ${slice + 1} of ${areas.length}`), `${plane}, ${spacing}`);
    const { width, height } = size;
    const context = clearCanvas(this.slider, size, GRID_BACKGROUND);
    const across = width / areas.length;
    const bars = (values, colour, tallest) => {
      const perVoxel = tallest / (largest(values) || 1);
      context.fillStyle = colour;
      values.forEach((area, at) => context.fillRect((at + 0.06) * across, height, 0.88 * across, -area * perVoxel));
    };
    bars(areas, "#4a5563", height - 2);
    bars(this.#litAreas(), css(LIT), 0.6 * height);
    context.strokeStyle = "#fff";
    context.strokeRect(slice * across + 0.5, 0.5, across - 1, height - 1);
  }
}
