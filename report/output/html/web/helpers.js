// Elements, numbers and canvases. Text from a recording only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const isDark = () => document.documentElement.classList.contains("dark");

// `tag` may end in classes, as in "td.name". A property with a dash is set as an attribute.
function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  if (classes.length) made.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-")) made.setAttribute(key, value);
    else made[key] = value;
  }
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const swatch = (colour) => element("span.swatch", { style: `background: ${colour}` });
const legendItem = (colour, text) => element("span", {}, swatch(colour), text);
const shareCell = (text, share) => element("td.bar", { style: `--share: ${100 * share}%` }, text);

function clickableRow(action, ...cells) {
  const onkeydown = (event) => event.key === "Enter" && action();
  return element("tr", { tabIndex: 0, onclick: action, onkeydown }, ...cells);
}

// To one, two or five times a power of ten.
function roundUp(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}

function formatSeconds(seconds) {
  const size = Math.abs(seconds);
  if (size === 0) return "0";
  if (size >= 999.5) return `${formatCount(seconds)} s`;
  const units = [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ];
  const [scale, unit] = units.find(([least]) => size >= 0.9995 * least) ?? [1e-9, "ns"];
  return `${(seconds / scale).toPrecision(3)} ${unit}`;
}

function formatBytes(bytes) {
  const power = clamp(Math.floor(Math.log2(Math.abs(bytes) || 1) / 10), 0, 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

const formatCount = (count) => Math.round(count).toLocaleString("en-US");
const formatMoment = (seconds) => `${Number(seconds.toFixed(3))} s`;
const formatWeight = (weight, metric) => UNITS[METRICS[metric].unit].format(weight);
const formatPercent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const formatChange = (change, metric) => (change > 0 ? "+" : "") + formatWeight(change, metric);
const baseName = (path) => path.match(/(?:[^/]*\/(?=__init__\.py$))?[^/]*$/)[0];
const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// As in report/model/metrics.h. `scale` turns a recorded amount into what `format` takes.
const UNITS = {
  nanoseconds: { scale: 1e-9, format: formatSeconds },
  count: { scale: 1, format: formatCount },
  bytes: { scale: 1, format: formatBytes },
};
// The rows in the page's data, by id.
const METRICS = {};

// Clears the canvas, and returns a context that counts in CSS pixels.
function prepareCanvas(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

function showTooltip(event, ...lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", {}, line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsBelow = event.clientY + height + 20 < innerHeight;
  tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - width - 20)}px`;
  tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -height - 10)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

// Gives each distinct key the next number.
class Numbering extends Map {
  of(key) {
    if (!this.has(key)) this.set(key, this.size);
    return this.get(key);
  }
}

// Turns each node's own weight into that of all below it too. Parents come first.
function accumulate(parents, own) {
  const totals = own.slice();
  for (let node = parents.length - 1; node > 0; node--) totals[parents[node]] += totals[node];
  return totals;
}
