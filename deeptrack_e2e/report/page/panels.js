// The text around the video: results, the chosen track and the corrections.

import { byId, counted, fill, html, rounded, term } from "./dom.js";
import { stepText } from "./steps.js";

export function showRecord(data) {
  const settings = { "report by": `deeptrack-e2e ${data.version}`, ...data.settings };
  fill(byId("settings"), {}, Object.entries(settings).map(([name, value]) => term(name, value)));
  byId("command").textContent = data.corrections.command;
  byId("brightness-label").hidden = !data.pictures.frames.length;
  byId("show-ids").checked = data.cells;
  byId("show-trails").checked = !data.outlines;
  for (const button of document.querySelectorAll(".for-cells")) button.hidden = !data.cells;
}

export function showResults({ data, editor }) {
  const points = editor.owner.filter((track) => track !== null).length;
  byId("size").textContent = `${counted(editor.rows.size, "track")}, ${counted(points, "point")}, ${counted(data.frames.count, "frame")}`;
  byId("results").replaceChildren(...data.results.map((line) => html("p", {}, line)));
  byId("stale").hidden = !editor.edited;
}

export function showSteps({ editor, undone }) {
  const { steps } = editor;
  byId("steps").replaceChildren(...steps.map((step) => html("li", {}, stepText(step))));
  byId("no-steps").hidden = steps.length > 0;
  byId("how").hidden = byId("undo").disabled = !steps.length;
  byId("redo").disabled = !undone.length;
  byId("steps").parentNode.scrollTop = byId("steps").parentNode.scrollHeight;
}

export function showChosen(app) {
  const { selected: track, editor, data } = app;
  byId("hint").hidden = track !== null;
  byId("chosen").hidden = track === null;
  for (const button of byId("actions").children) button.disabled = track === null;
  if (track === null) return;
  const rows = editor.rows.get(track);
  const link = (text, go) => html("button", { click: go }, String(text));
  const toRow = (row) => link(editor.frame(row), () => app.seek(data.rows.time[row]));
  const toTrack = (other) => link(other, () => app.visit(other, app.time));
  const facts = [term("Frames", toRow(rows[0]), "to ", toRow(rows.at(-1)))];
  const [mother, daughters, score] = [editor.mothers.get(track), editor.daughters(track), editor.certainty.get(track)];
  if (mother !== undefined) facts.push(term("Mother", toTrack(mother), score === null ? "" : `(${Math.round(100 * score)}%)`));
  if (daughters.length) facts.push(term("Daughters", daughters.map(toTrack)));
  byId("chosen-name").textContent = `${data.cells ? "Cell" : "Track"} ${track}`;
  byId("facts").replaceChildren(...facts, ...(editor.changed.has(track) ? [] : statistics(app, track)));
  byId("no-mother").disabled = mother === undefined;
}

const FLAGS = { short: "too short for an exponent", noise: "position noise dominates" };

function statistics({ data: { summary, place, units, cells }, editor }, track) {
  const { pixel, frame, length, time, tick, clock } = units;
  const span = clock === "frame" ? "frames" : clock;
  const descent = [["Generation", "generation", 1, ""], ["Buds every", "budding_interval", tick, span], ["Cycle", "cycle", tick, span]];
  const growth = [["Growth", "growth_rate", 1 / tick, `per ${clock}`], ["Speed", "speed", pixel / tick, `${length}/${clock}`]];
  const motion = [
    ["Speed", "speed", pixel / frame, `${length}/${time}`],
    ["D", "D", pixel ** 2 / frame, `${length}²/${time}`],
    ["Position noise", "noise", pixel, length],
    ["Exponent", "exponent", 1, ""],
    ["Confined within", "confinement_radius", pixel, length],
  ];
  const value = (column) => summary[column]?.[place.get(track)] ?? null;
  const wanted = [["Mean z", "z", 1, ""], ["Gaps", "gaps", 1, ""], ...(cells ? [...(editor.edited ? [] : descent), ...growth] : motion)];
  const known = (column) => value(column) !== null && !(column === "noise" && value(column) === 0);
  const facts = wanted.filter(([, column]) => known(column)).map(([name, column, factor, unit]) => {
    const error = value(`${column}_error`);
    return term(name, `${rounded(value(column) * factor)}${error === null ? "" : ` ± ${rounded(error * factor, 2)}`} ${unit}`);
  });
  return !cells && value("flag") in FLAGS ? [...facts, term("Note", FLAGS[value("flag")])] : facts;
}
