// Loading a case's file, and cutting its boxes of voxels into slices in radiological convention.

const NO_DATA = 0xffff;

// For each plane, the LPS axis and its sign along the screen's right, its down, and the stack.
const PLANES = {
  Axial: [[0, 1], [1, 1], [2, -1]],
  Coronal: [[0, 1], [2, -1], [1, 1]],
  Sagittal: [[1, 1], [2, -1], [0, 1]],
};
const ORDERS = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/** A page opened from a file may not fetch, but it may run a script that sits beside it. */
async function loadCase(record) {
  const stored = await new Promise((resolve, reject) => {
    const script = el("script", { src: `cases/${record.file}.js` });
    script.onload = script.onerror = () => {
      const { somlvqCase } = window;
      window.somlvqCase = null;
      script.remove();
      if (somlvqCase) resolve(somlvqCase);
      else reject(new Error(`cases/${record.file}.js is missing or damaged`));
    };
    document.head.append(script);
  });
  const [tumour, reference] = await Promise.all(
    [stored.tumour, stored.reference].map((box) => box && Volume.unpack(box)),
  );
  return { ...stored, tumour, reference };
}

async function inflate(text) {
  const characters = atob(text);
  const packed = new Uint8Array(characters.length);
  for (let at = 0; at < packed.length; at++) packed[at] = characters.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

/** A box of the fixed image's grid. `labels` is 0 outside the contour and the neuron + 1 inside. */
class Volume {
  /** Undo `pack_box` in boxes.py. */
  static async unpack(box) {
    const packed = [box.labels, ...box.channels.map((channel) => channel.coarse)];
    const [labels, ...coarse] = await Promise.all(packed.map(inflate));
    const channels = box.channels.map((channel, at) => ({
      ...channel,
      coarse: new Uint8Array(coarse[at]),
      fine: atob(channel.fine),
    }));
    return new Volume(box.size, box.index_to_lps, channels, new Uint16Array(labels));
  }

  constructor(size, indexToLps, channels, labels) {
    Object.assign(this, { size, channels, labels });
    const steps = range(3).map((axis) => range(3).map((row) => indexToLps[row][axis]));
    this.spacing = steps.map((step) => Math.hypot(...step));
    this.directions = steps.map((step, axis) => step.map((mm) => mm / this.spacing[axis]));
    const fit = (order) => sum(order.map((axis, lps) => Math.abs(this.directions[axis][lps])));
    this.axisAlong = ORDERS.reduce((best, order) => (fit(order) > fit(best) ? order : best));
  }

  value(channel, voxel) {
    const { coarse, fine, low, step } = this.channels[channel];
    const level = (coarse[voxel] << 8) | fine.charCodeAt(voxel);
    return level === NO_DATA ? NaN : low + step * level;
  }

  /** The plane of the thickest slices, which is the one that the scanner acquired. */
  get acquiredPlane() {
    const thickness = (plane) => this.spacing[this.axisAlong[PLANES[plane][2][0]]];
    const thicker = (best, plane) => (thickness(plane) > 1.01 * thickness(best) ? plane : best);
    return Object.keys(PLANES).reduce(thicker);
  }
}

/** A volume's own slices nearest to a plane. Nothing is resampled, so oblique stays oblique. */
class Stack {
  constructor(volume, plane) {
    const strides = [1, volume.size[0], volume.size[0] * volume.size[1]];
    this.volume = volume;
    this.origin = 0;
    [this.right, this.down, this.through] = PLANES[plane].map(([lps, wanted]) => {
      const axis = volume.axisAlong[lps];
      const sign = volume.directions[axis][lps] * wanted < 0 ? -1 : 1;
      if (sign < 0) this.origin += (volume.size[axis] - 1) * strides[axis];
      return {
        count: volume.size[axis],
        stride: sign * strides[axis],
        mm: volume.spacing[axis],
        direction: volume.directions[axis].map((part) => sign * part),
      };
    });
    this.tilt = (Math.acos(Math.min(largest(this.through.direction), 1)) * 180) / Math.PI;
  }

  /** For each pixel of a slice, row by row, its place in the volume's arrays. */
  voxels(slice) {
    const { right, down, through } = this;
    const voxels = new Int32Array(right.count * down.count);
    for (let row = 0, at = 0; row < down.count; row++) {
      const start = this.origin + slice * through.stride + row * down.stride;
      for (let column = 0; column < right.count; column++) voxels[at++] = start + column * right.stride;
    }
    return voxels;
  }

  /** For each slice, how many voxels each neuron has in it. */
  countNeurons() {
    const { labels } = this.volume;
    return range(this.through.count).map((slice) => {
      const counts = new Uint32Array(NEURONS + 1);
      const voxels = this.voxels(slice);
      for (let at = 0; at < voxels.length; at++) counts[labels[voxels[at]]]++;
      return counts.subarray(1);
    });
  }
}

/** The patient's side that a direction points to: "L", or "LP" when it leans 15° or more. */
function sideLetters(direction, sign) {
  return range(3)
    .filter((lps) => Math.abs(direction[lps]) > Math.sin(Math.PI / 12))
    .sort((first, second) => Math.abs(direction[second]) - Math.abs(direction[first]))
    .map((lps) => (sign * direction[lps] > 0 ? "LPS" : "RAI")[lps])
    .join("");
}
