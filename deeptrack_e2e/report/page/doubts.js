// The list of doubts.py, and which of its entries are settled. An entry stays with its point, whatever its id.

import { byId, clamp, fill, html } from "./dom.js";

class Doubt {
  constructor(app, index) {
    const { row, birth, score } = app.data.doubts;
    Object.assign(this, { app, birth: birth[index], linkScore: score[index], seen: false });
    // If a cell's first points are deleted, her birth is still in doubt at the next one.
    this.rows = this.birth ? app.editor.rows.get(app.editor.owner[row[index]]) : [row[index]];
  }

  get row() {
    return this.rows.find((row) => this.app.editor.owner[row] !== null) ?? this.rows[0];
  }

  get track() {
    return this.app.editor.owner[this.row];
  }

  get starts() {
    return this.app.editor.previous[this.row] < 0;
  }

  get settled() {
    const { certainty, decided } = this.app.editor;
    if (this.track === null) return true;
    return this.birth ? !this.starts || certainty.get(this.track) === 1 : decided.has(this.row);
  }

  get score() {
    if (!this.birth) return this.linkScore;
    return this.app.editor.mothers.has(this.track) ? this.app.editor.certainty.get(this.track) : null;
  }

  get what() {
    const { track } = this;
    const mother = this.app.editor.mothers.get(track);
    if (track === null) return "Deleted";
    if (!this.starts) return `Link in track ${track}`;
    if (!this.birth) return `${track} starts here`;
    return mother === undefined ? `${track} has no mother` : `${track} born of ${mother}`;
  }

  show(current) {
    const { score, settled, seen } = this;
    const low = !settled && (score ?? 1) < this.app.data.doubts.doubtful;
    const title = score === null ? "No probability is known" : "The probability that this is right";
    for (const [name, on] of Object.entries({ low, settled, seen })) this.button.classList.toggle(name, on);
    this.button.ariaCurrent = String(current);
    this.button.replaceChildren(
      settled ? html("span", { class: "score", title: "Settled" }, "✓") : html("span", { class: "score", title }, score === null ? "?" : `${Math.round(100 * score)}%`),
      html("span", { class: "what" }, this.what),
      html("span", { class: "quiet" }, `frame ${this.app.editor.frame(this.row)}`),
    );
  }
}

export class Doubts {
  constructor(app) {
    const { row, total, scored } = app.data.doubts;
    this.app = app;
    this.all = row.map((_, index) => new Doubt(app, index));
    for (const doubt of this.all) doubt.button = html("button", { click: () => this.visit(doubt) });
    const items = this.all.map((doubt) => html("li", {}, doubt.button));
    const note = (text) => items.push(html("li", { class: "quiet" }, text));
    if (!total) note(scored ? "No link is in doubt." : "These tracks don't say how probable their links are.");
    if (total > row.length) note("Apply your corrections, and the new report lists the next ones.");
    fill(byId("doubts"), {}, items);
  }

  get progress() {
    return { seen: this.all.filter((doubt) => doubt.seen).map((doubt) => doubt.rows[0]), current: this.current?.rows[0] };
  }

  set progress({ seen, current }) {
    for (const doubt of this.all) doubt.seen = seen.includes(doubt.rows[0]);
    this.current = this.all.find((doubt) => doubt.rows[0] === current);
    this.resuming = true;
  }

  // Only the doubt that the video shows can be called fine.
  get shown() {
    const doubt = this.current;
    return doubt && !this.resuming && !doubt.settled && doubt.track === this.app.selected ? doubt : undefined;
  }

  visit(doubt) {
    const list = byId("doubts");
    this.current = doubt;
    this.resuming = false;
    doubt.seen = true;
    const { offsetTop, offsetHeight } = doubt.button;
    list.scrollTop = clamp(list.scrollTop, offsetTop + 2 * offsetHeight - list.clientHeight, offsetTop);
    this.app.inspect(doubt);
    this.refresh();
    this.app.saving.remember();
  }

  next() {
    const from = Math.max(this.all.indexOf(this.current) + (this.resuming ? 0 : 1), 0);
    const doubt = [...this.all.slice(from), ...this.all.slice(0, from)].find((each) => !each.settled);
    if (doubt) this.visit(doubt);
  }

  confirm() {
    const { track, row } = this.shown;
    this.app.correct(["confirm", track, this.app.editor.frame(row)]);
    this.next();
  }

  refresh() {
    const [listed, total] = [this.all.length, this.app.data.doubts.total];
    const left = this.all.filter((doubt) => !doubt.settled).length;
    for (const doubt of this.all) doubt.show(doubt === this.current);
    const unlisted = total > listed ? `; ${(total - listed).toLocaleString("en")} likelier not listed` : "";
    byId("left").textContent = `${left} of ${listed} left${unlisted}`;
    byId("next-doubt").disabled = !left;
    byId("fine").disabled = !this.shown;
  }
}
