// Small helpers. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const term = (name, ...value) => html("div", {}, html("dt", {}, name), html("dd", {}, ...value));

export function download(file, name) {
  html("a", { href: URL.createObjectURL(file), download: name }).click();
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const largest = (values) => values.reduce((most, value) => (value > most ? value : most), -Infinity);
export const rounded = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A track's colour, as in marks.py.
export function colour(id, lightness = 55, opacity = 1) {
  const hue = (id * 137.508) % 360;
  return `hsl(${hue} 85% ${lightness + 15 * Math.max(1 - Math.abs(hue - 245) / 50, 0)}% / ${opacity})`;
}
