// Drawing one number per neuron on the map's grid, and picking neurons from it.

const GRID_BACKGROUND = "#0b0d10";

/** Each neuron as a square in its own colour, whose area is its part of the tumour. */
function activationCells(map) {
  const most = largest(map) || 1;
  return (neuron) => [cohort.neurons.colours[neuron], Math.max(map[neuron], 0) / most];
}

/** Each neuron as a square in one colour if above zero and in another if below. */
function signedCells(values, above, below, isHollow = () => false) {
  const most = largest(values) || 1;
  return (neuron) => [values[neuron] > 0 ? above : below, Math.abs(values[neuron]) / most, isHollow(neuron)];
}

function gridCanvas() {
  const canvas = el("canvas.grid");
  canvas.style.aspectRatio = `${GRID_COLUMNS} / ${GRID_ROWS}`;
  return canvas;
}

function drawGrid(canvas, size, cells, selected = new Set(), pointed = null) {
  const context = clearCanvas(canvas, size, GRID_BACKGROUND);
  const [across, down] = [size.width / GRID_COLUMNS, size.height / GRID_ROWS];
  const square = (neuron, side) => [
    ((neuron % GRID_COLUMNS) + (1 - side) / 2) * across,
    (Math.floor(neuron / GRID_COLUMNS) + (1 - side) / 2) * down,
    side * across,
    side * down,
  ];
  for (let neuron = 0; neuron < NEURONS; neuron++) {
    const [colour, amount, hollow] = cells(neuron);
    const side = 0.92 * Math.sqrt(amount);
    context.fillStyle = "#ffffff0d";
    context.fillRect(...square(neuron, 0.92));
    context.fillStyle = css(colour);
    context.fillRect(...square(neuron, side));
    context.fillStyle = GRID_BACKGROUND;
    if (hollow) context.fillRect(...square(neuron, Math.max(side - 2.6 / across, 0)));
  }
  context.lineWidth = Math.min(1.5, across / 5);
  context.strokeStyle = css(LIT);
  for (const neuron of selected) context.strokeRect(...square(neuron, 0.92));
  context.strokeStyle = "#fff";
  if (pointed !== null) context.strokeRect(...square(pointed, 1));
}

/** The neuron under a pointer event, or null when it is off the grid. */
function neuronUnder(canvas, event) {
  const box = canvas.getBoundingClientRect();
  const column = Math.floor(((event.clientX - box.left) / box.width) * GRID_COLUMNS);
  const row = Math.floor(((event.clientY - box.top) / box.height) * GRID_ROWS);
  const inside = column >= 0 && column < GRID_COLUMNS && row >= 0 && row < GRID_ROWS;
  return inside ? row * GRID_COLUMNS + column : null;
}

/** The neurons of the rectangle that has these two at opposite corners. */
function neuronsBetween(first, last) {
  const between = (at) => (neuron) => (at(neuron) - at(first)) * (at(neuron) - at(last)) <= 0;
  return range(NEURONS)
    .filter(between((neuron) => neuron % GRID_COLUMNS))
    .filter(between((neuron) => Math.floor(neuron / GRID_COLUMNS)));
}

/** A grid that shows and changes a `NeuronChoice`: click, drag a rectangle, or Shift to add. */
function pickableGrid(choice, cells) {
  const canvas = gridCanvas();
  canvas.classList.add("pickable");
  canvas.onpointermove = (event) => choice.point(neuronUnder(canvas, event));
  canvas.onpointerleave = () => choice.point(null);
  canvas.onpointerdown = (press) => {
    const first = neuronUnder(canvas, press);
    if (first === null) return;
    const before = choice.selected;
    let last = null;
    follow(press, (event) => {
      const neuron = neuronUnder(canvas, event);
      if (neuron === null || neuron === last) return;
      last = neuron;
      choice.pick(neuronsBetween(first, last), press, before);
    });
  };
  let size = null;
  const draw = () => size && drawGrid(canvas, size, cells, choice.selected, choice.pointed);
  choice.watch(draw);
  new ResizeObserver(([{ contentRect }]) => {
    size = contentRect;
    draw();
  }).observe(canvas);
  return canvas;
}

/** A small map, drawn when it first has a size and whenever that changes. */
function thumbnail(map) {
  const canvas = gridCanvas();
  new ResizeObserver(([{ contentRect }]) => drawGrid(canvas, contentRect, activationCells(map))).observe(canvas);
  return canvas;
}

/** A tumour's widest slice. Its file holds a tile for each channel; `--tile` picks one. */
function preview({ file }) {
  return el("img.preview", { loading: "lazy", alt: "", src: `cases/${file}.jpg` });
}
