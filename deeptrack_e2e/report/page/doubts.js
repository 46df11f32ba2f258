// The links and mothers that are most worth a look.

const MOST_DOUBTS = 300; // of each kind
const SURE_LINK = 0.99;

function linkDoubts({ data, editor }) {
  const scores = data.rows.linkScore ?? [];
  const rows = [...scores.keys()].filter((row) => (scores[row] ?? 1) < SURE_LINK && editor.previous[row] >= 0 && !data.rows.filled[row]);
  return rows.sort((a, b) => scores[a] - scores[b]).slice(0, MOST_DOUBTS).map((row) => ({
    row,
    score: scores[row],
    what: `Link in track ${editor.owner[row]}`,
    corrected: () => editor.previous[row] !== editor.originalPrevious[row],
  }));
}

function birthDoubts({ data, editor }) {
  if (!data.lineage) return [];
  const newcomers = [...editor.rows].filter(([, rows]) => data.rows.time[rows[0]] > 0);
  const doubts = newcomers.map(([cell, [row]]) => {
    const mother = editor.mothers.get(cell);
    return {
      row,
      score: mother === undefined ? null : editor.motherScore(cell),
      what: mother === undefined ? `${cell} has no mother` : `${cell} born of ${mother}`,
      corrected: () => editor.adopted.has(cell) || editor.rows.get(cell)?.[0] !== row || editor.mothers.get(cell) !== mother,
    };
  });
  return doubts.sort(byDoubt).slice(0, MOST_DOUBTS);
}

// Cells without a mother have often just come into view, so they follow what is doubtful.
const byDoubt = (a, b) => (a.score ?? DOUBTFUL) - (b.score ?? DOUBTFUL);

class Doubts {
  constructor(app) {
    this.app = app;
    this.all = [...birthDoubts(app), ...linkDoubts(app)].sort(byDoubt);
    for (const doubt of this.all) {
      const title = doubt.score === null ? "No probability is known" : "The probability that this is right";
      doubt.button = html("button", { class: (doubt.score ?? 1) < DOUBTFUL ? "low" : "", click: () => this.visit(doubt) },
        html("span", { class: "score", title }, doubt.score === null ? "?" : `${Math.round(100 * doubt.score)}%`),
        html("span", { class: "what" }, doubt.what),
        html("span", { class: "quiet" }, `frame ${app.editor.frame(doubt.row)}`),
      );
    }
    const nothing = app.data.rows.linkScore ? "No link is in doubt." : "These tracks don't say how probable their links are.";
    fill(byId("doubts"), {}, this.all.length ? this.all.map((doubt) => html("li", {}, doubt.button)) : [html("li", { class: "quiet" }, nothing)]);
    byId("next-doubt").disabled = !this.all.length;
  }

  visit(doubt) {
    const list = byId("doubts");
    this.current?.button.removeAttribute("aria-current");
    this.current = doubt;
    doubt.button.setAttribute("aria-current", "true");
    doubt.button.classList.add("seen");
    const { offsetTop, offsetHeight } = doubt.button;
    list.scrollTop = clamp(list.scrollTop, offsetTop + 2 * offsetHeight - list.clientHeight, offsetTop);
    this.app.inspect(doubt);
  }

  next() {
    if (this.all.length) this.visit(this.all[(this.all.indexOf(this.current) + 1) % this.all.length]);
  }

  refresh() {
    for (const doubt of this.all) doubt.button.classList.toggle("corrected", doubt.corrected());
  }
}
