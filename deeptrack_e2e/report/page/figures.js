// The plots. Each returns its chart, or nothing if the tracks don't have what it shows.

import { Chart, clockAxis } from "./charts.js";
import { byId, colour, largest, svg } from "./dom.js";
import { pedigreeFigure } from "./pedigree.js";

const MOST_CURVES = 300;
const POINTS_IN_CURVE = 200;

function totals({ data, editor }, valueOf) {
  return data.atTime.map((rows) => rows.reduce((sum, row) => sum + (editor.owner[row] === null ? 0 : valueOf(row)), 0));
}

const timeHeader = (data) => [...new Set(["Frame", data.clockLabel])];
const timeCells = (data, time) => [data.frameAt(time), data.clockAt(time)].slice(0, timeHeader(data).length);
const byTime = (data, label, values) => [[...timeHeader(data), label], ...values.map((value, time) => [...timeCells(data, time), value])];

function countFigure(app) {
  const counts = totals(app, () => 1);
  const y = { high: 1.08 * largest(counts), label: app.data.cells ? "Cells" : "Objects", whole: true };
  const table = () => byTime(app.data, y.label, counts);
  const chart = new Chart(app.data, { id: "counts", title: `${y.label} in each frame`, x: clockAxis(app.data), y, table });
  chart.curve(counts.map((_, time) => app.data.clockAt(time)), counts);
  return chart.followClock(app);
}

function lengthFigure({ data, editor }) {
  const lengths = [...editor.rows.values()].map((rows) => editor.measured(rows).length);
  const width = Math.max(Math.ceil(largest(lengths) / 40), 1);
  const counts = new Array(Math.max(Math.ceil(largest(lengths) / width), 1)).fill(0);
  for (const length of lengths) counts[Math.floor(Math.max(length - 1, 0) / width)]++;
  const x = { high: counts.length * width + 0.5, label: "Points in a track", whole: true };
  const y = { high: 1.08 * largest(counts), label: "Tracks", whole: true };
  const table = () => [["Fewest points", "Most points", y.label], ...counts.map((count, i) => [i * width + 1, (i + 1) * width, count])];
  const chart = new Chart(data, { id: "lengths", title: "Track lengths", x, y, table });
  chart.bars(counts, width, 0.5);
  return chart;
}

function stepFigure({ data }) {
  const { steps, units } = data;
  if (!steps) return;
  const x = { high: steps.counts.length * steps.width, label: `From one frame to the next (${units.length})` };
  const y = { low: 0.5, high: 1.5 * largest(steps.counts), label: "Steps", log: true, whole: true };
  const bins = steps.counts.map((count, i) => [i * steps.width, (i + 1) * steps.width, count]);
  const table = () => [[`From (${units.length})`, `To (${units.length})`, y.label], ...bins];
  const chart = new Chart(data, { id: "step-lengths", title: "Step lengths", note: "log scale", x, y, table });
  chart.bars(steps.counts, steps.width);
  return chart;
}

function msdFigure({ data }) {
  const { msd, units } = data;
  if (!msd) return;
  const x = { high: 1.03 * msd.lag.at(-1), label: `Lag (${units.time})` };
  const y = { high: 1.08 * largest([...msd.measured, ...(msd.withDrift ?? [])]), label: `MSD (${units.length}²)` };
  const note = msd.withDrift ? "● drift removed, ○ left in, — fit" : "● measured, — fit";
  const [[first, last], [low, high]] = [msd.fitLag, msd.fit];
  const fitted = (lag) => (lag >= first && lag <= last ? low + ((high - low) * (lag - first)) / (last - first || 1) : null);
  const rows = msd.lag.map((lag, i) => [lag, msd.measured[i], (msd.withDrift ?? msd.measured)[i], fitted(lag)]);
  const table = () => [[x.label, y.label, `With drift (${units.length}²)`, `Fit (${units.length}²)`], ...rows];
  const chart = new Chart(data, { id: "msd", title: "Mean squared displacement", note, x, y, table });
  if (msd.withDrift) chart.dots(msd.lag, msd.withDrift, "rings");
  chart.dots(msd.lag, msd.measured, "dots");
  chart.curve(msd.fitLag, msd.fit, { class: "fit" });
  return chart;
}

function totalAreaFigure(app) {
  const { rows, size, clockAt } = app.data;
  if (!rows[size.name]) return;
  const areas = totals(app, (row) => rows[size.name][row] * size.factor);
  const times = [...areas.keys()].filter((time) => areas[time] > 0);
  if (!times.length) return;
  const shown = times.map((time) => areas[time]);
  const y = { low: -largest(shown.map((area) => -area)) / 1.3, high: 1.3 * largest(shown), label: size.label, log: true };
  const table = () => byTime(app.data, y.label, areas);
  const chart = new Chart(app.data, { id: "total-area", title: `Total ${size.name}`, note: "log scale", x: clockAxis(app.data), y, table });
  chart.curve(times.map(clockAt), shown);
  return chart.followClock(app);
}

function growthFigure(app) {
  const { editor, data } = app;
  const { [data.size.name]: area, time } = data.rows;
  if (!area) return;
  const longest = [...editor.rows.keys()].sort((a, b) => editor.rows.get(b).length - editor.rows.get(a).length);
  const size = (row) => area[row] * data.size.factor;
  const y = { high: 1.05 * largest(area) * data.size.factor, label: data.size.label };
  const note = longest.length > MOST_CURVES ? `the ${MOST_CURVES} longest tracks, and those that you choose` : "click a curve to see its cell";
  const sized = (track) => editor.measured(editor.rows.get(track)).filter((row) => area[row] !== null);
  const points = (track) => sized(track).map((row) => [track, ...timeCells(data, time[row]), size(row)]);
  const table = () => [["Cell", ...timeHeader(data), y.label], ...longest.toSorted((a, b) => a - b).flatMap(points)];
  const chart = new Chart(data, { id: "growth", title: "Growth curves", note, wide: true, x: clockAxis(data), y, table });
  const drawn = new Set();
  chart.include = (track) => {
    if (drawn.has(track)) return;
    const all = sized(track);
    const rows = all.filter((_, i) => i % Math.ceil(all.length / POINTS_IN_CURVE) === 0 || i === all.length - 1);
    const look = { style: `stroke: ${colour(track, 45)}`, "data-track": track };
    chart.curve(rows.map((row) => data.clockAt(time[row])), rows.map(size), look, svg("title", {}, `Cell ${track}`));
    drawn.add(track);
  };
  longest.slice(0, MOST_CURVES).forEach(chart.include);
  return chart.followClock(app);
}

export function drawFigures(app) {
  const figures = app.data.cells
    ? [pedigreeFigure, growthFigure, countFigure, totalAreaFigure, lengthFigure, stepFigure]
    : [msdFigure, stepFigure, countFigure, lengthFigure, pedigreeFigure];
  byId("figures").replaceChildren();
  return app.editor.rows.size ? figures.map((draw) => draw(app)).filter(Boolean) : [];
}
