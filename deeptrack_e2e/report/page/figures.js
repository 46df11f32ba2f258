// The plots. Each returns its chart, or nothing if the tracks don't have what it shows.

const MOST_CURVES = 300;
const POINTS_IN_CURVE = 200;

function totals({ data, editor }, valueOf) {
  return data.atTime.map((rows) => rows.reduce((sum, row) => sum + (editor.owner[row] === null ? 0 : valueOf(row)), 0));
}

function countFigure(app) {
  const counts = totals(app, () => 1);
  const y = { high: 1.08 * largest(counts), label: app.data.cells ? "Cells" : "Objects", whole: true };
  const chart = new Chart({ id: "counts", title: `${y.label} in each frame`, x: clockAxis(app.data), y });
  chart.curve(counts.map((_, time) => app.data.clockAt(time)), counts);
  return chart.followClock(app);
}

function lengthFigure({ editor }) {
  const lengths = [...editor.rows.values()].map((rows) => editor.measured(rows).length);
  const width = Math.max(Math.ceil(largest(lengths) / 40), 1);
  const counts = new Array(Math.max(Math.ceil(largest(lengths) / width), 1)).fill(0);
  for (const length of lengths) counts[Math.floor(Math.max(length - 1, 0) / width)]++;
  const x = { high: counts.length * width + 0.5, label: "Points in a track", whole: true };
  const y = { high: 1.08 * largest(counts), label: "Tracks", whole: true };
  const chart = new Chart({ id: "lengths", title: "Track lengths", x, y });
  chart.bars(counts, width, 0.5);
  return chart;
}

function stepFigure({ data: { steps, units } }) {
  if (!steps) return;
  const x = { high: steps.counts.length * steps.width, label: `From one frame to the next (${units.length})` };
  const y = { low: 0.5, high: 1.5 * largest(steps.counts), label: "Steps", log: true, whole: true };
  const chart = new Chart({ id: "step-lengths", title: "Step lengths", note: "log scale", x, y });
  chart.bars(steps.counts, steps.width);
  return chart;
}

function msdFigure({ data: { msd, units } }) {
  if (!msd) return;
  const x = { high: 1.03 * msd.lag.at(-1), label: `Lag (${units.time})` };
  const y = { high: 1.08 * largest([...msd.measured, ...(msd.withDrift ?? [])]), label: `MSD (${units.length}²)` };
  const note = msd.withDrift ? "● drift removed, ○ left in, — fit" : "● measured, — fit";
  const chart = new Chart({ id: "msd", title: "Mean squared displacement", note, x, y });
  if (msd.withDrift) chart.dots(msd.lag, msd.withDrift, "rings");
  chart.dots(msd.lag, msd.measured, "dots");
  chart.curve(msd.fitLag, msd.fit, { class: "fit" });
  return chart;
}

function totalAreaFigure(app) {
  const { rows, units, clockAt } = app.data;
  if (!rows.area) return;
  const areas = totals(app, (row) => rows.area[row] * units.pixel ** 2);
  const times = [...areas.keys()].filter((time) => areas[time] > 0);
  if (!times.length) return;
  const shown = times.map((time) => areas[time]);
  const y = { low: -largest(shown.map((area) => -area)) / 1.3, high: 1.3 * largest(shown), label: `Area (${units.length}²)`, log: true };
  const chart = new Chart({ id: "total-area", title: "Total area", note: "log scale", x: clockAxis(app.data), y });
  chart.curve(times.map(clockAt), shown);
  return chart.followClock(app);
}

function growthFigure(app) {
  const { editor, data } = app;
  const { area, time } = data.rows;
  if (!area) return;
  const longest = [...editor.rows.keys()].sort((a, b) => editor.rows.get(b).length - editor.rows.get(a).length);
  const size = (row) => area[row] * data.units.pixel ** 2;
  const y = { high: 1.05 * largest(area) * data.units.pixel ** 2, label: `Area (${data.units.length}²)` };
  const note = longest.length > MOST_CURVES ? `the ${MOST_CURVES} longest tracks, and those that you choose` : "click a curve to see its cell";
  const chart = new Chart({ id: "growth", title: "Growth curves", note, wide: true, x: clockAxis(data), y });
  const drawn = new Set();
  chart.include = (track) => {
    if (drawn.has(track)) return;
    const all = editor.measured(editor.rows.get(track)).filter((row) => area[row] !== null);
    const rows = all.filter((_, i) => i % Math.ceil(all.length / POINTS_IN_CURVE) === 0 || i === all.length - 1);
    const look = { style: `stroke: ${colour(track, 45)}`, "data-track": track };
    chart.curve(rows.map((row) => data.clockAt(time[row])), rows.map(size), look, svg("title", {}, `Cell ${track}`));
    drawn.add(track);
  };
  longest.slice(0, MOST_CURVES).forEach(chart.include);
  return chart.followClock(app);
}

function drawFigures(app) {
  const figures = app.data.cells
    ? [growthFigure, pedigreeFigure, countFigure, totalAreaFigure, lengthFigure, stepFigure]
    : [msdFigure, stepFigure, countFigure, lengthFigure, pedigreeFigure];
  byId("figures").replaceChildren();
  return app.editor.rows.size ? figures.map((draw) => draw(app)).filter(Boolean) : [];
}
