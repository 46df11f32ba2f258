// What is shown and chosen.

import { connect } from "./controls.js";
import { loadData } from "./data.js";
import { byId, clamp } from "./dom.js";
import { Doubts } from "./doubts.js";
import { Editor, Refusal } from "./editing.js";
import { drawFigures } from "./figures.js";
import { showChosen, showRecord, showResults, showSteps } from "./panels.js";
import { Saving } from "./saving.js";
import { outcome, stepText } from "./steps.js";
import { Viewer } from "./viewer.js";

class App {
  constructor(data) {
    Object.assign(this, { data, time: 0, selected: null, question: null, playing: null, undone: [] });
    this.editor = new Editor(data);
    this.viewer = new Viewer(this);
    this.doubts = new Doubts(this);
    this.saving = new Saving(this);
    byId("scrubber").max = data.frames.count - 1;
    showRecord(data);
    this.refresh();
    this.saving.restore();
    connect(this);
  }

  refresh() {
    showResults(this);
    showSteps(this);
    this.saving.show();
    this.redrawFigures();
    this.doubts.refresh();
  }

  redrawFigures() {
    const scrollers = () => [byId("findings"), document.querySelector(".scrolls")].filter(Boolean);
    const places = scrollers().map((node) => node.scrollTop);
    this.charts = drawFigures(this);
    scrollers().forEach((node, i) => (node.scrollTop = places[i] ?? 0));
    this.select(this.editor.rows.has(this.selected) ? this.selected : null);
    this.seek(this.time);
  }

  seek(time) {
    const { frames, units, frameAt, clockAt } = this.data;
    this.time = byId("scrubber").value = clamp(time, 0, frames.count - 1);
    const digits = clamp(Math.ceil(-Math.log10(units.tick * frames.step)), 0, 9);
    const clock = units.clock === "frame" ? "" : `, ${clockAt(this.time).toFixed(digits)} ${units.clock}`;
    byId("clock").value = `Frame ${frameAt(this.time)}${clock}`;
    for (const chart of this.charts) chart.showTime?.(this.time);
    const row = this.selected === null ? undefined : this.editor.rowAt(this.selected, this.time);
    byId("delete-point").disabled = row === undefined;
    if (row !== undefined && !this.question) this.viewer.follow(row);
    return this.viewer.draw();
  }

  select(track) {
    this.selected = track;
    this.ask(null);
    showChosen(this);
    if (track !== null) for (const chart of this.charts) chart.include?.(track);
    for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
    for (const node of document.querySelectorAll(`[data-track="${track}"]`)) node.classList.add("chosen");
    byId("delete-point").disabled = track === null || this.editor.rowAt(track, this.time) === undefined;
    byId("fine").disabled = !this.doubts.shown;
    this.viewer.draw();
  }

  // A click on a track either answers the open question or chooses the track.
  pick(track) {
    if (!this.question) this.select(track);
    else if (track !== null) this.question.answer(track);
  }

  // Picks a track, and goes to its point that is nearest in time.
  visit(track, time) {
    if (this.question) return this.pick(track);
    const times = this.editor.rows.get(track).map((row) => this.data.rows.time[row]);
    this.select(track);
    this.seek(times.reduce((best, each) => (Math.abs(each - time) < Math.abs(best - time) ? each : best)));
  }

  inspect(doubt) {
    this.pause();
    this.select(doubt.track);
    this.viewer.closeUp();
    this.viewer.follow(doubt.row, 0);
    this.seek(this.data.rows.time[doubt.row]);
  }

  // Any message ends an open question, which would otherwise wait unseen.
  say(text) {
    this.ask(null);
    Object.assign(byId("message"), { textContent: text, hidden: !text });
  }

  // A question waits for a second track. The video stands still, and the question stays in sight.
  ask(question) {
    this.question = question;
    if (question) this.pause();
    for (const id of ["join", "swap", "set-mother"]) byId(id).ariaPressed = String(id === question?.button);
    byId("marks").style.cursor = question ? "crosshair" : "";
    Object.assign(byId("message"), { textContent: `${question?.text} Esc cancels.`, hidden: !question });
  }

  correct(step, undone = []) {
    let orphans;
    this.pause();
    try {
      orphans = this.editor.act(step);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return this.say(error.message);
    }
    if (step[0] === "cut") this.selected = step[3];
    this.adopt(this.editor, undone);
    this.say(outcome(step, orphans));
  }

  adopt(editor, undone = []) {
    Object.assign(this, { editor, undone });
    this.refresh();
    this.saving.remember();
  }

  undo() {
    const step = this.editor.steps.at(-1);
    this.selected = step[1];
    this.adopt(new Editor(this.data, this.editor.steps.slice(0, -1)), [...this.undone, step]);
    this.say(`Took back: ${stepText(step)}`);
  }

  redo() {
    this.correct(this.undone.at(-1), this.undone.slice(0, -1));
  }

  pause() {
    this.playing = null;
    byId("play").textContent = "Play";
  }

  async togglePlay() {
    if (this.playing) return this.pause();
    this.ask(null);
    const run = (this.playing = {});
    const last = this.data.frames.count - 1;
    const wait = 1000 / clamp(this.data.frames.count / 10, 5, 30);
    byId("play").textContent = "Pause";
    if (this.time === last) await this.seek(0);
    while (this.playing === run && this.time < last) {
      await Promise.all([this.seek(this.time + 1), new Promise((done) => setTimeout(done, wait))]);
    }
    if (this.playing === run) this.pause();
  }
}

const ready = loadData().then((data) => new App(data));
ready.catch((error) => (byId("size").textContent = `This page could not be shown: ${error.message}`));
