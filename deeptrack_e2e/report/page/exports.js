// A plot as a file: its picture, or its numbers.

import { download, html, svg } from "./dom.js";

const LOOKS = ["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "stroke-linejoin", "font-size", "font-family"];
const PNG_SCALE = 3;
const MOST_PNG_SIDE = 16000; // past which browsers draw nothing
const MARGIN = 8;

// The plot with its looks written into it, on white whatever the page's colours are.
function standalone({ canvas, title }) {
  const { width, height } = canvas.viewBox.baseVal;
  const [copy, size] = [canvas.cloneNode(true), [width + 2 * MARGIN, height + 2 * MARGIN]];
  const nodes = [...copy.querySelectorAll("*")];
  for (const node of nodes) node.classList.remove("chosen", "near");
  const stage = document.body.appendChild(html("div", { class: "paper" }, copy));
  const looks = nodes.map((node) => getComputedStyle(node)).map((style) => LOOKS.map((name) => style.getPropertyValue(name)));
  stage.remove();
  nodes.forEach((node, i) => {
    node.removeAttribute("style");
    LOOKS.forEach((name, j) => node.setAttribute(name, looks[i][j]));
  });
  for (const node of copy.querySelectorAll(".target")) node.remove();
  const paper = svg("rect", { width: size[0], height: size[1], fill: "#fff" });
  const plot = svg("g", { transform: `translate(${MARGIN} ${MARGIN})` }, [...copy.children]);
  const whole = svg("svg", { width: size[0], height: size[1], viewBox: `0 0 ${size.join(" ")}` }, svg("title", {}, title), paper, plot);
  return new XMLSerializer().serializeToString(whole);
}

async function png(chart) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(standalone(chart))}`;
  await image.decode();
  const scale = Math.min(PNG_SCALE, MOST_PNG_SIDE / image.height);
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

// The mark at its start makes Excel read µ and ² as UTF-8.
function csv({ table }) {
  const cell = (value) => (typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(10)) : value);
  return new Blob(["\ufeff", ...table().map((row) => `${row.map(cell).join()}\n`)], { type: "text/csv" });
}

export function exportButtons(chart, name) {
  const makers = { svg: () => new Blob([standalone(chart)], { type: "image/svg+xml" }), png, csv };
  const button = ([kind, make]) => {
    const title = kind === "csv" ? "Download the numbers" : "Download the figure";
    return html("button", { class: kind, title, click: async () => download(await make(chart), `${name}.${kind}`) }, kind.toUpperCase());
  };
  return html("span", { class: "exports" }, Object.entries(makers).map(button));
}
