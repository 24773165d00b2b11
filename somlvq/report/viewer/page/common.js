// What every part of the page uses: the cohort's data, elements, numbers and the address.

const cohort = window.somlvqCohort;
const [GRID_ROWS, GRID_COLUMNS] = cohort.grid;
const NEURONS = GRID_ROWS * GRID_COLUMNS;
const RECORDS = new Map(cohort.cases.map((record) => [record.subject, record]));

/** Make an element from "tag.class". Strings become text nodes, so users' text is never markup. */
function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag || "div"), properties);
  node.classList.add(...classes);
  fill(node, children);
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** Set a node's text, sparing the browser a repaint if it is the same. */
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function button(text, title, onclick) {
  return el("button", { type: "button", title, onclick }, text);
}

function menu(name, options, onchange) {
  const items = options.map((text) => el("option", {}, text));
  return el("select", { name, onchange }, items);
}

/** A row of buttons of which one is pressed. */
function switcher(title, options, onchoose) {
  const buttons = options.map((option) => button(option, title, () => onchoose(option)));
  const node = el(".switcher", {}, buttons);
  node.press = (chosen) =>
    buttons.forEach((item, at) => item.setAttribute("aria-pressed", options[at] === chosen));
  return node;
}

/** Measuring makes the browser lay the page out again after any change, so measure first. */
const sizeOf = (node) => ({ width: node.clientWidth, height: node.clientHeight });

/** Match a canvas's pixels to its size on the screen, fill it, and return its context. */
function clearCanvas(canvas, { width, height }, colour) {
  const [columns, rows] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  const context = canvas.getContext("2d", { alpha: false });
  context.setTransform(columns / width, 0, 0, rows / height, 0, 0);
  context.fillStyle = colour;
  context.fillRect(0, 0, width, height);
  return context;
}

/** Call `move` now and for each movement until the pointer is released. */
function follow(press, move, release) {
  const node = press.currentTarget;
  const ended = new AbortController();
  const { signal } = ended;
  const end = () => {
    ended.abort();
    release?.();
  };
  node.setPointerCapture(press.pointerId);
  node.addEventListener("pointermove", move, { signal });
  node.addEventListener("lostpointercapture", end, { signal });
  move(press);
}

const range = (count) => Array.from({ length: count }, (_, at) => at);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const css = ([red, green, blue], alpha = 1) => `rgba(${red},${green},${blue},${alpha})`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function rounded(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  const text = size && size < 0.1 ? value.toPrecision(2) : value.toFixed(size < 10 ? 2 : +(size < 100));
  return text.replace(/^-/, "−");
}

const signed = (value, digits = 2) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);
const percent = (part) => `${(100 * part).toFixed(part > 0 && part < 0.1 ? 1 : 0)}%`;

const caseAddress = (record) => `#${new URLSearchParams({ case: record.subject })}`;

const addressedCase = () => RECORDS.get(new URLSearchParams(location.hash.slice(1)).get("case"));
