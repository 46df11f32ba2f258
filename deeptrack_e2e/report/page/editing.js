// The tracks as they stand after the corrections so far. The rules are those of analysis/editing.py.

class Refusal extends Error {}

class Editor {
  constructor(data) {
    this.data = data;
    this.actions = []; // each a list of steps, which are undone together
    this.replay();
    this.originalEnds = new Map([...this.rows.values()].flatMap((rows) => [...this.ends(rows)]));
    this.originalPrevious = this.previous;
  }

  get steps() {
    return this.actions.flat().map(([verb, first, second, third]) => {
      if (verb === "cut") return `cut ${first} at ${second} as ${third}`;
      if (verb === "join") return `join ${first} ${second}`;
      if (verb === "set-parent") return `set-parent ${first} to ${second ?? "none"}`;
      return `delete ${first}${second === undefined ? "" : ` from ${second} to ${third}`}`;
    });
  }

  // Takes all of these steps or, if one is refused, none.
  act(...steps) {
    this.actions.push(steps);
    try {
      this.replay();
    } catch (error) {
      this.undo();
      throw error;
    }
  }

  undo() {
    this.actions.pop();
    this.replay();
  }

  replay() {
    const { id, length, mother } = this.data.tracks;
    let row = 0;
    this.rows = new Map(id.map((track, place) => [track, Array.from({ length: length[place] }, () => row++)]));
    this.mothers = new Map(id.map((track, place) => [track, mother[place]]).filter((pair) => pair[1] >= 0));
    this.unused = Math.max(largest(id), 0) + 1;
    this.changed = new Set();
    this.adopted = new Set();
    for (const [verb, ...numbers] of this.actions.flat()) this[verb === "set-parent" ? "setParent" : verb](...numbers);
    this.owner = new Array(row).fill(null);
    this.previous = new Int32Array(row).fill(-1);
    for (const [track, rows] of this.rows) {
      rows.forEach((each, place) => {
        this.owner[each] = track;
        this.previous[each] = rows[place - 1] ?? -1;
      });
    }
  }

  frame(row) {
    return this.data.frameAt(this.data.rows.time[row]);
  }

  start(track) {
    return this.frame(this.rows.get(track)[0]);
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

  // How probable the linker found a cell's mother, or null if it didn't say or the user has decided.
  motherScore(track) {
    const place = this.data.place.get(track);
    const same = !this.adopted.has(track) && this.data.tracks.mother[place] === (this.mothers.get(track) ?? -1);
    return same ? (this.data.tracks.motherScore?.[place] ?? null) : null;
  }

  join(kept, other) {
    if (kept === other) throw new Refusal("A join takes two different tracks.");
    const taken = new Set(this.measured(this.rows.get(kept)).map((row) => this.frame(row)));
    const shared = this.measured(this.rows.get(other)).find((row) => taken.has(this.frame(row)));
    if (shared !== undefined) {
      throw new Refusal(`${kept} and ${other} are both in frame ${this.frame(shared)}. Cut one, or delete its point there, first.`);
    }
    const mother = this.mothers.get(this.start(other) < this.start(kept) ? other : kept);
    this.mothers.delete(kept);
    this.mothers.delete(other);
    for (const daughter of this.daughters(other)) this.mothers.set(daughter, kept);
    if (mother !== undefined) this.mothers.set(kept, mother);
    const rows = [...this.rows.get(kept), ...this.rows.get(other)];
    this.rows.delete(other);
    this.keep(kept, rows.sort((a, b) => this.frame(a) - this.frame(b)));
  }

  cut(track, frame, fresh) {
    const earlier = this.rows.get(track).filter((row) => this.frame(row) < frame);
    const later = this.rows.get(track).slice(earlier.length);
    if (!this.measured(earlier).length || !this.measured(later).length) {
      throw new Refusal(`Track ${track} must have points both before frame ${frame} and from it on.`);
    }
    const start = this.frame(this.measured(later)[0]);
    for (const daughter of this.daughters(track)) {
      if (this.start(daughter) > start) this.mothers.set(daughter, fresh);
    }
    this.unused = Math.max(this.unused, fresh + 1);
    this.rows.set(fresh, later);
    this.keep(track, earlier);
    this.keep(fresh, later);
  }

  delete(track, first = -Infinity, last = Infinity) {
    this.keep(track, this.rows.get(track).filter((row) => this.frame(row) < first || this.frame(row) > last));
  }

  setParent(daughter, mother) {
    if (mother === null) this.mothers.delete(daughter);
    else if (this.inOrder(mother, daughter)) this.mothers.set(daughter, mother);
    else throw new Refusal(`A mother must appear before her daughter, but ${mother} doesn't appear before ${daughter}.`);
    this.adopted.add(daughter);
  }

  // Gives a track these rows, less what no longer holds: filling for a broken link, and lost mothers.
  keep(track, rows) {
    const ends = this.ends(rows);
    const kept = rows.filter((row) => ends.get(row) === this.originalEnds.get(row));
    if (kept.length) this.rows.set(track, kept);
    else this.rows.delete(track);
    this.changed.add(track);
    for (const [cell, mother] of this.mothers) {
      if ((cell === track || mother === track) && !this.inOrder(mother, cell)) this.mothers.delete(cell);
    }
  }

  inOrder(mother, daughter) {
    return this.rows.has(mother) && this.rows.has(daughter) && this.start(mother) < this.start(daughter);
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
