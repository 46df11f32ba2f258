// The lineage tree: a line for each cell's life, which leaves her mother's at her birth.

const MOST_CELLS = 2000;
const MOST_LONERS = 100;
const ROW_HEIGHT = 12;
const DOUBTFUL = 0.8;

// Families from the top down. The youngest daughter lies next to her mother, so that no lines cross.
function pedigreeOrder(editor) {
  const byBirth = [...editor.rows.keys()].sort((a, b) => editor.start(a) - editor.start(b));
  const daughters = new Map(byBirth.map((cell) => [cell, []]));
  for (const cell of byBirth) daughters.get(editor.mothers.get(cell))?.push(cell);
  const founders = byBirth.filter((cell) => !editor.mothers.has(cell));
  const loners = founders.filter((cell) => !daughters.get(cell).length);
  const waiting = [...founders.filter((cell) => daughters.get(cell).length), ...loners.slice(0, MOST_LONERS)].reverse();
  const order = [];
  while (waiting.length && order.length < MOST_CELLS) {
    order.push(waiting.pop());
    waiting.push(...daughters.get(order.at(-1)));
  }
  return order;
}

function pedigreeFigure(app) {
  const { editor, data } = app;
  if (!data.lineage && !editor.mothers.size) return;
  const order = pedigreeOrder(editor);
  const part = order.length < editor.rows.size ? `${order.length} of ${editor.rows.size} cells; ` : "";
  const note = `${part}click a cell to see her; a dashed birth is doubtful`;
  const height = 42 + order.length * ROW_HEIGHT;
  const chart = new Chart({ id: "pedigree", title: "Pedigree", note, wide: true, height, x: clockAxis(data) });
  const level = new Map(order.map((cell, place) => [cell, chart.top + (place + 0.5) * ROW_HEIGHT]));
  const span = (cell) => [0, -1].map((end) => chart.x.at(data.clockAt(data.rows.time[editor.rows.get(cell).at(end)])));
  for (const cell of order) {
    const [[left, right], y] = [span(cell), level.get(cell)];
    chart.add(svg("g", { "data-track": cell },
      svg("rect", { class: "target", x: left - 28, y: y - ROW_HEIGHT / 2, width: right - left + 34, height: ROW_HEIGHT }),
      svg("path", { class: "life", stroke: colour(cell, 45), d: `M${left} ${y}H${right}` }),
      svg("text", { x: left - 5, y: y + 4, "text-anchor": "end" }, String(cell)),
    ));
  }
  for (const cell of order.filter((each) => editor.mothers.has(each))) {
    const [mother, [left]] = [editor.mothers.get(cell), span(cell)];
    const kind = (editor.motherScore(cell) ?? 1) < DOUBTFUL ? "birth doubtful" : "birth";
    const d = `M${Math.min(left, span(mother)[1])} ${level.get(mother)}H${left}V${level.get(cell)}`;
    chart.add(svg("path", { class: kind, d, "pointer-events": "none" }));
  }
  return chart.followClock(app);
}
