// The tracks as they stand after the corrections so far. The rules are those of analysis/editing.py.

import { largest } from "./dom.js";

export class Refusal extends Error {}

export class Editor {
  // A step is a verb and its numbers, in the order of its line, with null for those left out.
  constructor(data, steps = []) {
    const { id, length, mother, motherScore } = data.tracks;
    let count = 0;
    this.data = data;
    this.rows = new Map(id.map((track, place) => [track, Array.from({ length: length[place] }, () => count++)]));
    this.original = new Map(this.rows);
    this.mothers = new Map(id.map((track, place) => [track, mother[place]]).filter((pair) => pair[1] >= 0));
    this.certainty = new Map(id.map((track, place) => [track, motherScore?.[place] ?? null]));
    this.unused = Math.max(largest(id), 0) + 1;
    this.owner = new Array(count).fill(null);
    this.previous = new Int32Array(count).fill(-1);
    this.decided = new Set(); // the rows whose link was made, broken or confirmed
    this.changed = new Set();
    for (const [track, rows] of this.rows) this.assign(track, rows);
    this.originalEnds = new Map([...this.rows.values()].flatMap((rows) => [...this.ends(rows)]));
    this.steps = [];
    for (const step of steps) this.act(step);
  }

  // Takes a step, and returns the tracks that it left without a mother. A refused step changes nothing.
  act(step) {
    const [verb, ...numbers] = step;
    const orphans = this[verb === "set-parent" ? "setParent" : verb](...numbers);
    this.steps.push(step);
    return orphans ?? [];
  }

  get edited() {
    return this.steps.some(([verb]) => verb !== "confirm");
  }

  frame(row) {
    return this.data.frameAt(this.data.rows.time[row]);
  }

  rowsOf(track) {
    if (!this.rows.has(track)) throw new Refusal(`There is no track ${track}.`);
    return this.rows.get(track);
  }

  start(track) {
    return this.frame(this.rowsOf(track)[0]);
  }

  measured(rows) {
    return rows.filter((row) => !this.data.rows.filled[row]);
  }

  rowAt(track, time) {
    return this.data.atTime[time].find((row) => this.owner[row] === track);
  }

  daughters(track) {
    const found = [...this.mothers].filter((pair) => pair[1] === track).map((pair) => pair[0]);
    return found.sort((a, b) => this.start(a) - this.start(b));
  }

  join(kept, other) {
    if (kept === other) throw new Refusal("A join takes two different tracks.");
    const taken = new Set(this.measured(this.rowsOf(kept)).map((row) => this.frame(row)));
    const shared = this.measured(this.rowsOf(other)).find((row) => taken.has(this.frame(row)));
    if (shared !== undefined) {
      throw new Refusal(`${kept} and ${other} are both in frame ${this.frame(shared)}. Cut one, or delete its point there, first.`);
    }
    const earlier = this.start(other) < this.start(kept) ? other : kept;
    const mother = this.mothers.get(earlier);
    this.certainty.set(kept, this.certainty.get(earlier));
    this.mothers.delete(kept);
    this.mothers.delete(other);
    for (const daughter of this.daughters(other)) this.mothers.set(daughter, kept);
    if (mother !== undefined) this.mothers.set(kept, mother);
    const rows = [...this.rows.get(kept), ...this.rows.get(other)];
    return this.keep([kept, rows.sort((a, b) => this.frame(a) - this.frame(b))], [other, []]);
  }

  cut(track, frame, wanted) {
    const [[earlier, later], fresh] = [this.split(track, frame), wanted ?? this.unused];
    if (!this.measured(earlier).length || !this.measured(later).length) {
      throw new Refusal(`Track ${track} must have points both before frame ${frame} and from it on.`);
    }
    if (this.rows.has(fresh) || fresh < 1 || fresh >= 2 ** 32) throw new Refusal(`${fresh} is not a free id.`);
    for (const daughter of this.bornOf(track, later)) this.mothers.set(daughter, fresh);
    this.certainty.set(fresh, null);
    this.unused = Math.max(this.unused, fresh + 1);
    return this.keep([track, earlier], [fresh, later]);
  }

  swap(one, other, frame) {
    if (one === other) throw new Refusal("A swap takes two different tracks.");
    const [[before, after], [othersBefore, othersAfter]] = [this.split(one, frame), this.split(other, frame)];
    if (!this.measured(after).length || !this.measured(othersAfter).length) {
      throw new Refusal(`${one} and ${other} must both go on from frame ${frame}.`);
    }
    if (!before.length && !othersBefore.length) throw new Refusal(`Neither ${one} nor ${other} is there before frame ${frame}.`);
    const moved = [...this.bornOf(one, after).map((cell) => [cell, other]), ...this.bornOf(other, othersAfter).map((cell) => [cell, one])];
    for (const [cell, mother] of moved) if (cell !== one && cell !== other) this.mothers.set(cell, mother);
    return this.keep([one, [...before, ...othersAfter]], [other, [...othersBefore, ...after]]);
  }

  delete(track, first, last) {
    const kept = this.rowsOf(track).filter((row) => this.frame(row) < (first ?? -Infinity) || this.frame(row) > (last ?? Infinity));
    if (kept.length === this.rows.get(track).length) throw new Refusal(`Track ${track} has no point there.`);
    return this.keep([track, kept]);
  }

  setParent(daughter, mother) {
    this.start(daughter); // refuses an unknown track
    if (mother === null) this.mothers.delete(daughter);
    else if (this.bears(this.start(mother), daughter) && !this.descends(mother, daughter)) this.mothers.set(daughter, mother);
    else throw new Refusal(`A mother must appear before her daughter, but ${mother} doesn't appear before ${daughter}.`);
    this.certainty.set(daughter, 1);
  }

  confirm(track, frame) {
    const row = this.rowsOf(track).find((each) => this.frame(each) === frame);
    if (row === undefined) throw new Refusal(`Track ${track} has no point there.`);
    if (this.previous[row] < 0) this.certainty.set(track, 1);
    else this.decided.add(row);
  }

  // Gives each track its rows, less what no longer holds: filling for a broken link, and lost mothers.
  keep(...changes) {
    for (const [track] of changes) for (const row of this.rows.get(track) ?? []) this.owner[row] = null;
    for (const [track, rows] of changes) {
      const ends = this.ends(rows);
      const kept = rows.filter((row) => ends.get(row) === this.originalEnds.get(row));
      kept.forEach((row, place) => this.previous[row] === (kept[place - 1] ?? -1) || this.decided.add(row));
      this.assign(track, kept);
      this.changed.add(track);
    }
    const touched = (pair) => changes.some(([track]) => pair.includes(track));
    const orphans = [...this.mothers].filter((pair) => touched(pair) && !this.inOrder(...pair)).map(([cell]) => cell);
    for (const cell of orphans) {
      this.mothers.delete(cell);
      this.certainty.set(cell, null);
    }
    return orphans.filter((cell) => this.rows.has(cell));
  }

  assign(track, rows) {
    if (rows.length) this.rows.set(track, rows);
    else this.rows.delete(track);
    rows.forEach((row, place) => {
      this.owner[row] = track;
      this.previous[row] = rows[place - 1] ?? -1;
    });
  }

  split(track, frame) {
    const earlier = this.rowsOf(track).filter((row) => this.frame(row) < frame);
    return [earlier, this.rows.get(track).slice(earlier.length)];
  }

  // The daughters that belong to these last rows of a track.
  bornOf(track, rows) {
    const start = this.frame(this.measured(rows)[0]);
    return this.daughters(track).filter((daughter) => this.bears(start, daughter));
  }

  // A bud is of the cell beside her in her first frame. A dividing cell is gone by then.
  bears(start, daughter) {
    return this.data.budding ? start <= this.start(daughter) : start < this.start(daughter);
  }

  descends(cell, ancestor) {
    return cell === ancestor || (this.mothers.has(cell) && this.descends(this.mothers.get(cell), ancestor));
  }

  inOrder(daughter, mother) {
    return this.rows.has(mother) && this.rows.has(daughter) && this.bears(this.start(mother), daughter);
  }

  // For each filled-in row, the measured rows before and after it.
  ends(rows) {
    const measured = this.measured(rows);
    const ends = new Map();
    let seen = 0;
    for (const row of rows) {
      if (row === measured[seen]) seen++;
      else ends.set(row, `${measured[seen - 1]} ${measured[seen]}`);
    }
    return ends;
  }
}
