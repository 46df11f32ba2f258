// The lineage tree: a line for each cell's life, which leaves her mother's at her birth.

import { Chart, clockAxis } from "./charts.js";
import { clamp, colour, svg } from "./dom.js";

const MOST_CELLS = 2000;
const MOST_LONERS = 100;
const ROW_HEIGHT = 12;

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

export function pedigreeFigure(app) {
  const { editor, data } = app;
  if (!data.lineage && !editor.mothers.size) return;
  const order = pedigreeOrder(editor);
  const part = order.length < editor.rows.size ? `${order.length} of ${editor.rows.size} cells; ` : "";
  const note = `${part}click a cell to see her; a dashed birth is doubtful`;
  const height = 42 + order.length * ROW_HEIGHT;
  const life = ([cell, rows]) => [cell, editor.mothers.get(cell), editor.certainty.get(cell), editor.frame(rows[0]), editor.frame(rows.at(-1))];
  const table = () => [["Cell", "Mother", "Probability", "First frame", "Last frame"], ...[...editor.rows].map(life)];
  const chart = new Chart(data, { id: "pedigree", title: "Pedigree", note, wide: true, height, x: clockAxis(data), table });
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
    const kind = (editor.certainty.get(cell) ?? 1) < data.doubts.doubtful ? "birth doubtful" : "birth";
    const d = `M${Math.min(left, span(mother)[1])} ${level.get(mother)}H${left}V${level.get(cell)}`;
    chart.add(svg("path", { class: kind, d, "pointer-events": "none" }));
  }
  chart.include = (cell) => {
    const [holder, y] = [chart.plot.parentNode, level.get(cell)];
    if (y !== undefined) holder.scrollTop = clamp(holder.scrollTop, y + 2 * ROW_HEIGHT - holder.clientHeight, y - 2 * ROW_HEIGHT);
  };
  return chart.followClock(app);
}
