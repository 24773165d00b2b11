// The toolbar, mouse and keys of a lightbox.

const NO_OVERLAY = "Off";
const DRAG_PIXELS = 4; // A press that moves less is a click.
const WHEEL_NOTCH = 40; // Touchpads send many small steps, which add up to one slice.
const HELP = [
  ["Wheel, ↑ ↓", "Scroll through the slices"],
  ["Drag", "Window (sideways) and level (up and down)"],
  ["Ctrl + wheel, + −", "Zoom"],
  ["Right or Shift drag", "Pan"],
  ["Double click", "Enlarge one panel, or go back"],
  ["Click the tumour", "Light up that voxel's neuron"],
  ["Click or drag a map", "Light up those neurons; Shift adds"],
  ["Esc", "Let the neurons go"],
  ["← →", "Previous and next case"],
  ["O, C, P, T, R", "Overlay, contour, plane, tissue, reset"],
];

const after = (options, current) => options[(options.indexOf(current) + 1) % options.length];

class Toolbar {
  constructor(box) {
    const { preferences } = box;
    const prefer = (change) => {
      Object.assign(preferences, change);
      box.draw();
    };
    const planes = Object.keys(PLANES);
    const regions = box.loaded.reference ? ["Tumour", "Reference"] : ["Tumour"];
    const overlays = [NO_OVERLAY, ...box.layers.map((layer) => layer.name)];
    this.box = box;
    this.keys = {
      ArrowUp: () => box.goTo(box.slice - 1),
      ArrowDown: () => box.goTo(box.slice + 1),
      PageUp: () => box.goTo(box.slice - 5),
      PageDown: () => box.goTo(box.slice + 5),
      Escape: () => box.choice.select([]),
      "+": () => zoom(box, 1.25),
      "=": () => zoom(box, 1.25),
      "-": () => zoom(box, 0.8),
      o: () => prefer({ overlay: after(overlays, preferences.overlay) }),
      c: () => prefer({ contour: !preferences.contour }),
      p: () => box.show(box.region, after(planes, box.plane)),
      t: () => box.show(after(regions, box.region), box.plane),
      r: () => box.reset(),
    };
    this.regions = switcher("The tumour, or the tissue that calibrated it (T)", regions, (region) =>
      box.show(region, box.plane),
    );
    this.planes = switcher("Plane (P)", planes, (plane) => box.show(box.region, plane));
    this.overlays = switcher("Colours on every channel (O)", overlays, (overlay) => prefer({ overlay }));
    this.contour = button("Contour", "Show or hide the contour (C)", this.keys.c);
    const opacity = el("input", { type: "range", min: 0.1, max: 1, step: 0.05, title: "Opacity of the colours" });
    opacity.value = preferences.opacity;
    opacity.oninput = () => prefer({ opacity: opacity.valueAsNumber });
    opacity.onpointerup = () => opacity.blur(); // Give the arrow keys back to the slices.
    const help = HELP.map(([action, effect]) => [el("dt", {}, action), el("dd", {}, effect)]);
    this.node = el(
      ".toolbar",
      {},
      regions.length > 1 && this.regions,
      this.planes,
      el(".group", {}, el("span.hint", {}, "Overlay"), this.overlays, opacity),
      this.contour,
      button("Reset", "Window, level and zoom (R)", this.keys.r),
      el("details.help", {}, el("summary", {}, "Mouse and keys"), el("dl", {}, help)),
    );
  }

  update() {
    const { region, plane, preferences } = this.box;
    this.regions.press(region);
    this.planes.press(plane);
    this.overlays.press(preferences.overlay);
    this.contour.setAttribute("aria-pressed", preferences.contour);
  }
}

function zoom(box, factor) {
  box.view.zoom = clamp(box.view.zoom * factor, 0.5, 16);
  box.draw();
}

function listenToPointer(box) {
  let travel = 0;
  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_NOTCH : 1);
    if (event.ctrlKey) return zoom(box, Math.exp(-clamp(pixels, -20, 20) / 100));
    travel += pixels;
    if (Math.abs(travel) < WHEEL_NOTCH) return;
    box.goTo(box.slice + Math.sign(travel));
    travel = 0;
  };
  for (const node of [box.grid, box.slider]) node.addEventListener("wheel", onWheel, { passive: false });
  box.slider.onpointerdown = (press) =>
    follow(press, (event) => box.goTo(Math.floor((event.offsetX / box.slider.clientWidth) * box.areas.length)));

  for (const panel of box.panels) {
    const { node } = panel;
    node.onpointermove = (event) => box.point(event.buttons ? null : panel.pixelUnder(event));
    node.onpointerleave = () => box.point(null);
    node.onpointerdown = (press) => dragPanel(box, panel, press);
    node.oncontextmenu = (event) => event.preventDefault();
    node.ondblclick = () => {
      box.enlarged = box.enlarged ? null : panel;
      box.draw();
    };
  }
}

function dragPanel(box, panel, press) {
  const shown = box.windows[panel.channel];
  const start = { ...shown, ...box.view };
  let dragged = false;
  const move = (event) => {
    const [right, down] = [event.clientX - press.clientX, event.clientY - press.clientY];
    dragged ||= Math.hypot(right, down) >= DRAG_PIXELS;
    if (!dragged) return;
    if (press.button !== 0 || press.shiftKey) {
      Object.assign(box.view, { x: start.x + right / panel.perMm, y: start.y + down / panel.perMm });
    } else {
      shown.width = start.width * Math.exp(right / 250);
      shown.level = start.level + (down / 400) * shown.startingWidth;
    }
    box.draw();
  };
  follow(press, move, () => {
    const neuron = box.neuronAt(panel.pixelUnder(press));
    if (!dragged && press.button === 0 && neuron !== null) box.choice.pick([neuron], press);
  });
}
