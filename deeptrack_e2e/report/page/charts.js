// Axes, curves and bars in SVG.

import { byId, clamp, fill, html, largest, svg } from "./dom.js";
import { exportButtons } from "./exports.js";

const REACH = 14; // screen pixels from a curve within which a click is on it

class Axis {
  constructor({ low = 0, high, label, log = false, whole = false }, start, end) {
    Object.assign(this, { low, high: high > low ? high : low + 1, label, log, whole, start, end });
  }

  at(value) {
    const warp = this.log ? Math.log : Number;
    const share = (warp(Math.max(value, this.low)) - warp(this.low)) / (warp(this.high) - warp(this.low));
    return Math.round(10 * (this.start + share * (this.end - this.start))) / 10;
  }

  valueAt(place) {
    return this.low + ((place - this.start) / (this.end - this.start)) * (this.high - this.low);
  }

  get ticks() {
    const room = Math.max(Math.abs(this.end - this.start) / (this.end > this.start ? 55 : 28), 2);
    const decade = 10 ** Math.floor(Math.log10(this.log ? this.low : (this.high - this.low) / room));
    const inside = (value) => value >= this.low && value <= this.high;
    if (this.log) {
      const series = (factors) => Array.from({ length: 12 }, (_, power) => factors.map((f) => f * decade * 10 ** power));
      const choices = [[1, 2, 3, 4, 5, 6, 8], [1, 2, 5], [1]].map((factors) => series(factors).flat().filter(inside));
      return (choices.find((ticks) => ticks.length <= room + 1) ?? choices[2]).filter((tick) => !this.whole || tick >= 1);
    }
    const round = decade * [1, 2, 5, 10].find((factor) => (this.high - this.low) / (decade * factor) <= room * 1.001);
    const step = Math.max(round, this.whole ? 1 : 0);
    return Array.from({ length: Math.ceil(room) + 2 }, (_, i) => (Math.ceil(this.low / step) + i) * step + 0).filter(inside);
  }
}

const tickText = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6, notation: value >= 1e5 ? "compact" : "standard" });

function distanceToLine([x, y], points) {
  return -largest(points.map(([fromX, fromY], i) => {
    const [toX, toY] = points[i + 1] ?? points[i];
    const [dx, dy] = [toX - fromX, toY - fromY];
    const along = clamp(((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
    return -Math.hypot(fromX + along * dx - x, fromY + along * dy - y);
  }));
}

// A titled card with a plot in it. Without `y`, the plot has rows of its own making, as the pedigree does.
// `table` gives its numbers, as a header and rows.
export class Chart {
  constructor(data, { id, title, note = "", wide = false, height = wide ? 210 : 170, x, y, table }) {
    Object.assign(this, { title, table, plot: html("div", { class: "plot" }), lines: new Map() });
    const exports = exportButtons(this, data.corrections.file.replace(/corrections\.txt$/, id));
    const caption = html("figcaption", {}, html("h2", {}, title), exports, html("span", { class: "quiet" }, note));
    const holder = html("div", { class: y ? "" : "scrolls" }, this.plot);
    byId("figures").append(html("figure", { id, class: `card ${wide ? "wide" : ""}` }, caption, holder));
    this.plot.style.height = `${height}px`;
    const width = this.plot.clientWidth;
    [this.top, this.bottom] = y ? [8, height - 34] : [36, height];
    this.x = new Axis(x, 58, width - 14);
    this.y = y && new Axis(y, this.bottom, this.top);
    this.canvas = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
    this.plot.append(this.canvas);
    this.drawAxes();
  }

  add(...nodes) {
    fill(this.canvas, {}, nodes);
  }

  drawAxes() {
    const { x, y, top, bottom } = this;
    const text = (attributes, words) => svg("text", { "text-anchor": "middle", ...attributes }, words);
    for (const tick of x.ticks) {
      this.add(svg("path", { class: "grid", d: `M${x.at(tick)} ${y ? bottom : top - 4}V${bottom + (y ? 4 : 0)}` }));
      this.add(text({ x: x.at(tick), y: y ? bottom + 16 : top - 8 }, tickText(tick)));
    }
    this.add(text({ x: (x.start + x.end) / 2, y: y ? bottom + 31 : 12 }, x.label));
    if (!y) return;
    for (const level of [y.low, ...y.ticks]) this.add(svg("path", { class: "grid", d: `M${x.start} ${y.at(level)}H${x.end}` }));
    for (const tick of y.ticks) this.add(text({ x: x.start - 5, y: y.at(tick) + 4, "text-anchor": "end" }, tickText(tick)));
    this.add(text({ transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)` }, y.label));
  }

  curve(xs, ys, attributes = {}, ...children) {
    const points = Array.from(xs, (x, i) => [this.x.at(x), this.y.at(ys[i])]);
    const d = points.length ? `M${[points[0], ...points].map((point) => point.join(" ")).join("L")}` : "";
    const line = svg("path", { class: "curve", d, ...attributes }, ...children);
    if (line.dataset.track) this.lines.set(line, points);
    this.add(line);
  }

  pointAt(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  // What stands for a track under the pointer. A curve is thin, so the nearest one counts.
  trackAt(event) {
    const point = this.pointAt(event);
    const near = [...this.lines].map(([line, points]) => [distanceToLine(point, points), line]).filter(([distance]) => distance < REACH);
    return near.sort((a, b) => a[0] - b[0])[0]?.[1] ?? event.target.closest("[data-track]");
  }

  dots(xs, ys, kind) {
    this.add(xs.map((x, i) => svg("circle", { class: kind, cx: this.x.at(x), cy: this.y.at(ys[i]), r: 2.5 })));
  }

  bars(counts, width, start = 0) {
    counts.forEach((count, i) => {
      const [left, right, top] = [this.x.at(start + i * width), this.x.at(start + (i + 1) * width), this.y.at(count)];
      const bar = { class: "bars", x: left, y: top, width: Math.max(right - left - 1, 1), height: this.bottom - top };
      this.add(svg("rect", bar, svg("title", {}, count.toLocaleString("en"))));
    });
  }

  // Makes the x axis the video's clock: a line shows the present frame, and a click goes there.
  followClock(app) {
    const cursor = html("div", { class: "cursor" });
    Object.assign(cursor.style, { top: `${this.top}px`, height: `${this.bottom - this.top}px` });
    this.plot.append(cursor);
    this.showTime = (time) => (cursor.style.transform = `translateX(${this.x.at(app.data.clockAt(time))}px)`);
    const highlight = (node) => {
      this.canvas.querySelector(".near")?.classList.remove("near");
      node?.classList.add("near");
    };
    this.canvas.onpointermove = (event) => highlight(this.trackAt(event));
    this.canvas.onpointerleave = () => highlight(null);
    this.canvas.onclick = (event) => {
      const time = app.data.timeAt(this.x.valueAt(this.pointAt(event)[0]));
      const track = this.trackAt(event)?.dataset.track;
      if (track === undefined) app.seek(time);
      else app.visit(Number(track), time);
    };
    return this;
  }
}

export const clockAxis = (data) => ({
  low: data.clockAt(0),
  high: data.clockAt(data.frames.count - 1),
  label: data.clockLabel,
  whole: data.units.clock === "frame",
});
