// One picture of the current slice: a channel in grey, colours over it, and the contour.

const SCALE_BARS_MM = [100, 50, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1];

function sliceImage(stack, paint) {
  const canvas = el("canvas", { width: stack.right.count, height: stack.down.count });
  const image = new ImageData(canvas.width, canvas.height);
  paint(image.data);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A voxel without data is black. */
function greyImage(stack, voxels, channel, { level, width }, white) {
  const { volume } = stack;
  return sliceImage(stack, (pixels) => {
    for (let at = 0; at < voxels.length; at++) {
      const grey = Math.min((volume.value(channel, voxels[at]) - level) / width + 0.5, 1);
      pixels[4 * at] = pixels[4 * at + 1] = pixels[4 * at + 2] = white * grey;
      pixels[4 * at + 3] = 255;
    }
  });
}

/** `colourOf` gives a neuron's red, green, blue and opacity, or nothing to leave it grey. */
function overlayImage(stack, voxels, colourOf) {
  const { labels } = stack.volume;
  const palette = new Uint8ClampedArray(4 * (NEURONS + 1));
  for (let neuron = 0; neuron < NEURONS; neuron++) {
    const colour = colourOf(neuron);
    if (colour) palette.set([colour[0], colour[1], colour[2], 255 * colour[3]], 4 * (neuron + 1));
  }
  const colours = new Uint32Array(palette.buffer);
  return sliceImage(stack, (bytes) => {
    const pixels = new Uint32Array(bytes.buffer);
    for (let at = 0; at < voxels.length; at++) pixels[at] = colours[labels[voxels[at]]];
  });
}

/** The straight runs of edges between voxels inside and outside the mask, as [x, y, toX, toY]. */
function contourRuns(stack, voxels) {
  const [columns, rows] = [stack.right.count, stack.down.count];
  const { labels } = stack.volume;
  const inside = (x, y) => x >= 0 && x < columns && y >= 0 && y < rows && labels[voxels[y * columns + x]] > 0;
  const runs = [];
  const upright = [];
  for (let y = 0; y <= rows; y++) {
    let level = null;
    for (let x = 0; x <= columns; x++) {
      const here = inside(x, y);
      if (here === inside(x, y - 1)) level = null;
      else if (level) level[2]++;
      else runs.push((level = [x, y, x + 1, y]));
      if (here === inside(x - 1, y)) upright[x] = null;
      else if (upright[x]) upright[x][3]++;
      else runs.push((upright[x] = [x, y, x, y + 1]));
    }
  }
  return runs;
}

class Panel {
  /** `layer` is the overlay that this panel always shows; a channel's own panel has none. */
  constructor(channel, layer = null) {
    Object.assign(this, { channel, layer });
    const { name } = cohort.channels[channel];
    this.canvas = el("canvas");
    this.sides = ["left", "right", "top", "bottom"].map((edge) => el(`span.side.${edge}`));
    this.readout = el("span.readout");
    this.corner = el("span.corner", {}, layer?.legend);
    this.scaleBar = el("span.scale");
    this.cursor = el("span.cursor", { hidden: true });
    const title = el("span.title", { title: layer ? `Drawn over ${name}` : name }, layer?.name ?? name);
    const parts = [this.canvas, this.sides, title, this.readout, this.corner, this.scaleBar, this.cursor];
    this.node = el(layer ? ".panel.layer" : ".panel.channel", {}, parts);
  }

  /** `view` is the zoom and the pan, in mm, that all panels share. */
  draw(size, stack, view, grey, overlay, contour, contourColour) {
    const { width, height } = size;
    const context = clearCanvas(this.canvas, size, "#000");
    const { right, down } = stack;
    const [widthMm, heightMm] = [right.count * right.mm, down.count * down.mm];
    const perMm = view.zoom * Math.min(width / widthMm, height / heightMm);
    const left = width / 2 + (view.x - widthMm / 2) * perMm;
    const top = height / 2 + (view.y - heightMm / 2) * perMm;
    const place = [left, top, widthMm * perMm, heightMm * perMm];
    const [across, high] = [right.mm * perMm, down.mm * perMm];
    this.perMm = perMm;
    this.toScreen = new DOMMatrix([across, 0, 0, high, left, top]);

    context.imageSmoothingEnabled = true;
    context.drawImage(grey, ...place);
    context.imageSmoothingEnabled = false; // A colour belongs to whole voxels.
    if (overlay) context.drawImage(overlay, ...place);
    context.fillStyle = contourColour;
    for (const [x, y, toX, toY] of contour) {
      const [fromLeft, fromTop] = [Math.floor(left + x * across), Math.floor(top + y * high)];
      context.fillRect(fromLeft, fromTop, Math.floor(left + toX * across) - fromLeft + 1, Math.floor(top + toY * high) - fromTop + 1);
    }

    const edges = [[right, -1], [right, 1], [down, -1], [down, 1]];
    edges.forEach(([axis, sign], at) => write(this.sides[at], sideLetters(axis.direction, sign)));
    const barMm = SCALE_BARS_MM.find((mm) => mm * perMm < width / 4) ?? SCALE_BARS_MM.at(-1);
    this.scaleBar.style.width = `${barMm * perMm}px`;
    write(this.scaleBar, `${barMm} mm`);
  }

  /** The column and row of the slice under a pointer event. */
  pixelUnder(event) {
    const box = this.canvas.getBoundingClientRect();
    const point = { x: event.clientX - box.left, y: event.clientY - box.top };
    const { x, y } = this.toScreen.inverse().transformPoint(point);
    return [Math.floor(x), Math.floor(y)];
  }

  showCursor(pixel) {
    this.cursor.hidden = !pixel;
    if (!pixel) return;
    const { x, y } = this.toScreen.transformPoint({ x: pixel[0] + 0.5, y: pixel[1] + 0.5 });
    this.cursor.style.translate = `${x}px ${y}px`;
  }
}
