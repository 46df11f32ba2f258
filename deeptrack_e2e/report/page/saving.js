// Keeps the work: in the browser after every change, and in a file on request.

import { byId, counted, download } from "./dom.js";
import { Editor, Refusal } from "./editing.js";
import { correctionsText, readSteps, sharedSteps } from "./steps.js";

const same = (ours, theirs) => ours.length === theirs.length && sharedSteps(ours, theirs) === ours.length;

export class Saving {
  constructor(app) {
    this.app = app;
    this.about = app.data.corrections;
    this.saved = []; // the steps that a file is known to hold
    this.name = this.about.file;
    this.sent = this.handle = this.failure = null;
    window.onbeforeunload = (event) => (this.unsaved ? event.preventDefault() : undefined);
    // Otherwise a second tab would write over the work of this one.
    window.onstorage = (event) => event.key === this.about.key && this.restore();
  }

  get unsaved() {
    return !same(this.app.editor.steps, this.saved);
  }

  remember() {
    const { editor, doubts } = this.app;
    const work = { steps: correctionsText(this.about, editor.steps), saved: this.saved, name: this.name, ...doubts.progress };
    try {
      localStorage.setItem(this.about.key, JSON.stringify(work));
      this.forgetful = false;
    } catch {
      this.forgetful = true;
    }
    this.show();
  }

  restore() {
    let work;
    try {
      work = JSON.parse(localStorage.getItem(this.about.key));
    } catch {
      this.forgetful = true;
    }
    if (!work) return this.show();
    this.app.editor = new Editor(this.app.data, readSteps(this.about, work.steps));
    this.app.undone = [];
    this.app.doubts.progress = work;
    Object.assign(this, { saved: work.saved, name: work.name });
    this.app.refresh();
    if (this.app.editor.steps.length) this.app.say(`Your work so far is back: ${counted(this.app.editor.steps.length, "step")}.`);
  }

  // Only a file that the user chose can be seen to be written. A download has to be confirmed.
  async save(choose = false) {
    const steps = [...this.app.editor.steps];
    const file = new Blob([correctionsText(this.about, steps)], { type: "text/plain" });
    this.sent = this.failure = null;
    try {
      if (choose) this.handle = await window.showSaveFilePicker({ suggestedName: this.name });
      if (this.handle) {
        await file.stream().pipeTo(await this.handle.createWritable());
        Object.assign(this, { saved: steps, name: this.handle.name });
      } else {
        download(file, this.about.file);
        this.sent = steps;
      }
    } catch (error) {
      this.handle = null;
      this.failure = error.name === "AbortError" ? "no file was chosen" : error.message;
      this.app.say(`Not saved: ${this.failure}`);
    }
    this.remember();
  }

  arrived() {
    Object.assign(this, { saved: this.sent, name: this.about.file, sent: null });
    this.remember();
  }

  async open(file) {
    let editor;
    try {
      editor = new Editor(this.app.data, readSteps(this.about, await file.text()));
      if (!editor.steps.length) throw new Refusal("It has no steps.");
    } catch (error) {
      return this.app.say(`${file.name} was not opened. ${error.message}`);
    }
    const ours = this.app.editor.steps;
    const shared = sharedSteps(ours, editor.steps);
    const lost = shared < editor.steps.length ? ours.length - shared : 0;
    if (lost && !confirm(`${file.name} lacks ${counted(lost, "step")} of this page. Replace them?`)) return;
    Object.assign(this, { saved: [...editor.steps], name: file.name, sent: null, handle: null, failure: null });
    this.app.adopt(shared < editor.steps.length ? editor : this.app.editor);
    this.app.say(`Opened ${file.name}: ${counted(this.saved.length, "step")}.`);
  }

  get status() {
    const { steps } = this.app.editor;
    const waiting = steps.length - sharedSteps(steps, this.saved);
    if (this.failure) return `Not saved: ${this.failure}`;
    if (this.sent && same(steps, this.sent)) return "Is it among your downloads?";
    if (!this.unsaved) return steps.length ? `Saved in ${this.name}` : "Nothing to save";
    return `${waiting ? counted(waiting, "step") : "An undo"} not saved${this.forgetful ? ", nor kept by this browser" : ""}`;
  }

  show() {
    const { steps } = this.app.editor;
    const inFile = sharedSteps(steps, this.saved);
    Object.assign(byId("saved"), { textContent: this.status, title: this.status, className: this.unsaved || this.failure ? "warning" : "quiet" });
    byId("arrived").hidden = !this.sent || !same(steps, this.sent);
    byId("save").disabled = byId("save-as").disabled = !steps.length && !this.unsaved;
    [...byId("steps").children].forEach((item, i) => item.classList.toggle("warning", i >= inFile));
  }
}
