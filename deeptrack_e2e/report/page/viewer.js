// The video with its marks, and zooming, dragging and clicking in it.

import { outlineOf } from "./data.js";
import { byId, clamp, colour } from "./dom.js";

const TRAIL = 20;
const MOST_ZOOM = 200;

export class Viewer {
  constructor(app) {
    this.app = app;
    this.data = app.data;
    this.canvas = byId("marks");
    this.fit();
    this.listen();
    new ResizeObserver(() => this.draw()).observe(byId("stage"));
  }

  // Screen pixels for each of the video's.
  get scale() {
    const [, , width, height] = this.data.box;
    return this.zoom * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
  }

  fit() {
    const [left, top, width, height] = this.data.box;
    this.zoom = 1;
    this.centre = [left + width / 2, top + height / 2];
    this.draw();
  }

  zoomBy(factor, [x, y] = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const kept = this.zoom / zoom;
    this.zoom = zoom;
    this.moveTo(x + (this.centre[0] - x) * kept, y + (this.centre[1] - y) * kept);
  }

  // Comes close enough to see an object and its neighbours.
  closeUp() {
    const wanted = Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / ((this.data.outlines ? 9 : 16) * this.data.radius);
    this.zoomBy(Math.max(wanted / this.scale, 1));
  }

  moveTo(x, y) {
    const [left, top, width, height] = this.data.box;
    const within = (value, start, size, screen) => {
      const half = Math.min(screen / this.scale, size) / 2;
      return clamp(value, start + half, start + size - half);
    };
    this.centre = [within(x, left, width, this.canvas.clientWidth), within(y, top, height, this.canvas.clientHeight)];
    this.draw();
  }

  // Keeps a row near the middle, without shaking the picture by its every step.
  follow(row, slack = 0.15) {
    const reach = (slack * Math.min(this.canvas.clientWidth, this.canvas.clientHeight)) / this.scale;
    const { x, y } = this.data.rows;
    this.moveTo(...[x[row], y[row]].map((value, axis) => clamp(this.centre[axis], value - reach, value + reach)));
  }

  pointAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const offset = [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
    return offset.map((value, axis) => this.centre[axis] + value / this.scale);
  }

  visibleRows() {
    return this.data.atTime[this.app.time].filter((row) => this.app.editor.owner[row] !== null);
  }

  rowNear([x, y]) {
    const { rows, outlines, radius } = this.data;
    const distance = (row) => Math.hypot(rows.x[row] - x, rows.y[row] - y);
    const nearest = this.visibleRows().sort((a, b) => distance(a) - distance(b));
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const inside = outlines ? nearest.find((row) => pen.isPointInPath(outlineOf(outlines, row), x, y)) : undefined;
    return inside ?? nearest.find((row) => distance(row) < Math.max(outlines ? 0 : 1.3 * radius, 12 / this.scale));
  }

  listen() {
    let press = null;
    const zoomAtPointer = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 400), this.pointAt(event));
    };
    this.canvas.addEventListener("wheel", zoomAtPointer, { passive: false });
    this.canvas.onpointerdown = (event) => {
      press = { x: event.clientX, y: event.clientY, centre: this.centre, dragged: false };
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (!press) return;
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
      press.dragged ||= Math.hypot(dx, dy) > 4;
      if (press.dragged) this.moveTo(press.centre[0] - dx / this.scale, press.centre[1] - dy / this.scale);
    };
    this.canvas.onpointerup = (event) => {
      if (press && !press.dragged) this.app.pick(this.app.editor.owner[this.rowNear(this.pointAt(event))] ?? null);
      press = null;
    };
    this.canvas.onpointercancel = () => (press = null);
  }

  // Picture and marks change together, and requests that come faster than pictures decode are merged.
  draw() {
    this.stale = true;
    this.drawing ??= this.catchUp().finally(() => (this.drawing = null));
    return this.drawing;
  }

  async catchUp() {
    while (this.stale) {
      await new Promise(requestAnimationFrame);
      this.stale = false;
      const time = this.app.time;
      const shown = this.data.pictures.standIn(this.data.frameAt(time));
      this.paintPicture(await this.data.pictures.load(shown), shown, this.data.frameAt(time));
      this.paintMarks(time);
    }
  }

  // Clears a canvas, and gives a pen that draws in the video's pixels.
  pen(canvas) {
    const ratio = window.devicePixelRatio;
    canvas.width = Math.round(canvas.clientWidth * ratio);
    canvas.height = Math.round(canvas.clientHeight * ratio);
    const pen = canvas.getContext("2d");
    pen.translate(canvas.width / 2, canvas.height / 2);
    pen.scale(this.scale * ratio, this.scale * ratio);
    pen.translate(-this.centre[0], -this.centre[1]);
    pen.lineJoin = pen.lineCap = "round";
    return pen;
  }

  paintPicture(image, shown, frame) {
    const pen = this.pen(byId("picture"));
    pen.fillStyle = "#171c24";
    if (image) pen.drawImage(image, ...this.data.box);
    else pen.fillRect(...this.data.box);
    let note = this.data.shrunk ? "Pictures are reduced to keep this page small" : "";
    if (image && shown !== frame) note = `The picture is that of frame ${shown}`;
    if (!image && this.data.pictures.frames.length) note = "This frame has no picture here";
    Object.assign(byId("picture-note"), { textContent: note, hidden: !note });
  }

  paintMarks(time) {
    const { editor, selected } = this.app;
    const { x, y } = this.data.rows;
    const pen = this.pen(this.canvas);
    const pixel = 1 / this.scale;
    const reach = [this.canvas.clientWidth, this.canvas.clientHeight].map((side) => side * pixel * 0.6 + 4 * this.data.radius);
    const inView = (row) => Math.abs(x[row] - this.centre[0]) < reach[0] && Math.abs(y[row] - this.centre[1]) < reach[1];
    const rows = this.data.atTime[time].filter((row) => editor.owner[row] !== null && inView(row));
    pen.globalAlpha = selected === null ? 1 : 0.85;
    for (const row of rows) this.paintObject(pen, row, pixel);
    pen.globalAlpha = 1;
    if (selected !== null) this.paintSelected(pen, time, pixel);
    const roomy = this.data.radius * this.scale > 6 || rows.length < 100;
    if (byId("show-ids").checked && roomy) this.paintIds(pen, rows);
  }

  shape(row) {
    const { rows, outlines, radius } = this.data;
    if (outlines) return outlineOf(outlines, row);
    const ring = new Path2D();
    ring.arc(rows.x[row], rows.y[row], Math.max(radius, 3 / this.scale), 0, 2 * Math.PI);
    return ring;
  }

  stroke(pen, rows, style, width) {
    const { x, y } = this.data.rows;
    pen.beginPath();
    for (const row of rows) pen.lineTo(x[row], y[row]);
    Object.assign(pen, { strokeStyle: style, lineWidth: width }).stroke();
  }

  paintObject(pen, row, pixel) {
    const { owner, previous } = this.app.editor;
    const { outlines, pictures, rows } = this.data;
    if (byId("show-trails").checked) {
      const trail = [row];
      while (trail.length <= TRAIL && previous[trail.at(-1)] >= 0) trail.push(previous[trail.at(-1)]);
      this.stroke(pen, trail, colour(owner[row]), pixel);
    }
    if (!byId("show-marks").checked) return;
    const shape = this.shape(row);
    if (outlines && !pictures.frames.length) Object.assign(pen, { fillStyle: colour(owner[row], 55, 0.35) }).fill(shape);
    pen.setLineDash(rows.filled[row] ? [3 * pixel, 4 * pixel] : []);
    Object.assign(pen, { strokeStyle: colour(owner[row]), lineWidth: (outlines ? 1.5 : 1) * pixel }).stroke(shape);
    pen.setLineDash([]);
  }

  paintSelected(pen, time, pixel) {
    const { editor, selected } = this.app;
    const rows = editor.rows.get(selected);
    const row = editor.rowAt(selected, time);
    if (byId("show-trails").checked) {
      const lately = rows.filter((each) => this.data.rows.time[each] <= time).slice(-TRAIL);
      this.stroke(pen, rows, colour(selected, 55, 0.5), pixel);
      this.stroke(pen, lately, "#0008", 3 * pixel);
      this.stroke(pen, lately, colour(selected, 65), 1.5 * pixel);
    }
    if (row === undefined) return;
    const mother = editor.rowAt(editor.mothers.get(selected), time);
    const origin = this.app.doubts.current?.row === row && editor.previous[row] >= 0 ? editor.previous[row] : mother;
    if (origin !== undefined) this.paintTie(pen, [origin, row], pixel);
    if (!byId("show-marks").checked) return;
    Object.assign(pen, { strokeStyle: "#000a", lineWidth: 4.5 * pixel }).stroke(this.shape(row));
    Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2.5 * pixel }).stroke(this.shape(row));
  }

  // Ties an object to its mother, or to where a doubtful link says that it was.
  paintTie(pen, [from, to], pixel) {
    this.stroke(pen, [from, to], "#000a", 4 * pixel);
    this.stroke(pen, [from, to], "#fde047", 2 * pixel);
    pen.setLineDash([5 * pixel, 5 * pixel]);
    pen.stroke(this.shape(from));
    pen.setLineDash([]);
  }

  paintIds(pen, rows) {
    const { x, y, area } = this.data.rows;
    const toScreen = pen.getTransform();
    const ratio = window.devicePixelRatio;
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#000b", lineWidth: 3 });
    for (const row of rows) {
      const at = toScreen.transformPoint({ x: x[row], y: y[row] });
      const radius = this.scale * (this.data.outlines && area ? Math.sqrt(area[row] / Math.PI) : this.data.radius);
      const lift = this.data.outlines && radius > 9 ? 0 : radius + 8; // where the id would hide the object
      for (const how of ["strokeText", "fillText"]) pen[how](this.app.editor.owner[row], at.x / ratio, at.y / ratio - lift);
    }
  }
}
