// What is shown and chosen, and what each control does.

class App {
  constructor(data) {
    Object.assign(this, { data, time: 0, selected: null, doubt: null, question: null, playing: null, saved: "" });
    this.editor = new Editor(data);
    this.viewer = new Viewer(this);
    this.doubts = new Doubts(this);
    byId("scrubber").max = data.frames.count - 1;
    showRecord(data);
    this.refresh();
    this.connectControls();
    this.connectCorrections();
    this.connectKeys();
  }

  refresh() {
    showResults(this);
    showSteps(this);
    this.doubts.refresh();
    this.redrawFigures();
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
    this.viewer.draw();
  }

  // A click on a track either answers the open question or chooses the track.
  pick(track) {
    if (!this.question) this.select(track);
    else if (track !== null) this.question(track);
  }

  // Picks a track, and goes to its point that is nearest in time.
  visit(track, time) {
    if (this.question) return this.pick(track);
    const times = this.editor.rows.get(track).map((row) => this.data.rows.time[row]);
    this.select(track);
    this.seek(times.reduce((best, each) => (Math.abs(each - time) < Math.abs(best - time) ? each : best)));
  }

  inspect(doubt) {
    this.doubt = doubt;
    this.pause();
    this.select(this.editor.owner[doubt.row]);
    this.viewer.closeUp();
    this.viewer.follow(doubt.row, 0);
    this.seek(this.data.rows.time[doubt.row]);
  }

  say(text) {
    Object.assign(byId("message"), { textContent: text, hidden: !text });
  }

  ask(answer, text = "") {
    this.question = answer;
    byId("marks").style.cursor = answer ? "crosshair" : "";
    this.say(text && `${text} Esc cancels.`);
  }

  correct(...steps) {
    try {
      this.editor.act(...steps);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.ask(null);
      return this.say(error.message);
    }
    this.refresh();
  }

  undo() {
    this.editor.undo();
    this.refresh();
  }

  save() {
    const url = URL.createObjectURL(new Blob([correctionsText(this)], { type: "text/plain" }));
    html("a", { href: url, download: this.data.corrections.file }).click();
    this.saved = this.editor.steps.join();
  }

  pause() {
    this.playing = null;
    byId("play").textContent = "Play";
  }

  async togglePlay() {
    if (this.playing) return this.pause();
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

  connectControls() {
    onClicks({
      play: () => this.togglePlay(),
      back: () => this.seek(this.time - 1),
      forward: () => this.seek(this.time + 1),
      "zoom-in": () => this.viewer.zoomBy(1.5),
      "zoom-out": () => this.viewer.zoomBy(1 / 1.5),
      "zoom-fit": () => this.viewer.fit(),
      "next-doubt": () => this.doubts.next(),
    });
    byId("scrubber").oninput = (event) => this.seek(Number(event.target.value));
    byId("brightness").oninput = (event) => (byId("picture").style.filter = `brightness(${2 ** event.target.value})`);
    for (const id of ["show-marks", "show-trails", "show-ids"]) byId(id).onchange = () => this.viewer.draw();
    byId("find").onsubmit = (event) => {
      event.preventDefault();
      const typed = byId("find-id").value.trim();
      byId("find-id").blur();
      if (typed && this.editor.rows.has(Number(typed))) this.visit(Number(typed), this.time);
      else this.say(`There is no track ${typed}.`);
    };
    window.onresize = () => this.redrawFigures();
  }

  connectCorrections() {
    const frame = () => this.data.frameAt(this.time);
    const swap = (other) => {
      const [one, mine, theirs] = [this.selected, this.editor.unused, this.editor.unused + 1];
      if (other === one) return;
      this.correct(["cut", one, frame(), mine], ["cut", other, frame(), theirs], ["join", one, theirs], ["join", other, mine]);
    };
    onClicks({
      cut: () => this.correct(["cut", this.selected, frame(), this.editor.unused]),
      join: () => this.ask((other) => this.correct(["join", this.selected, other]), `Click the track to join with ${this.selected}, in any frame.`),
      swap: () => this.ask(swap, `Click the track that was swapped with ${this.selected}, in the first wrong frame.`),
      "set-mother": () => this.ask((other) => this.correct(["set-parent", this.selected, other]), `Click the mother of ${this.selected}.`),
      "no-mother": () => this.correct(["set-parent", this.selected, null]),
      "delete-point": () => this.correct(["delete", this.selected, frame(), frame()]),
      "delete-track": () => this.correct(["delete", this.selected]),
      undo: () => this.undo(),
      save: () => this.save(),
    });
    window.onbeforeunload = (event) => {
      if (this.editor.actions.length && this.editor.steps.join() !== this.saved) event.preventDefault();
    };
  }

  connectKeys() {
    const press = (id) => () => byId(id).click();
    const keys = {
      ArrowLeft: (event) => this.seek(this.time - (event.shiftKey ? 10 : 1)),
      ArrowRight: (event) => this.seek(this.time + (event.shiftKey ? 10 : 1)),
      Escape: () => (this.question ? this.ask(null) : this.select(null)),
      " ": press("play"),
      "+": press("zoom-in"),
      "=": press("zoom-in"),
      "-": press("zoom-out"),
      0: press("zoom-fit"),
      n: press("next-doubt"),
    };
    document.onkeydown = (event) => {
      const command = event.ctrlKey || event.metaKey;
      const action = command ? event.key === "z" && press("undo") : !event.altKey && keys[event.key];
      const itsOwn = event.key === " " && event.target.matches("button, summary, [type=checkbox]");
      if (!action || itsOwn || event.target.matches("#find-id, #brightness")) return;
      event.preventDefault();
      action(event);
    };
    // Left focused by a click, a button would take the space bar, and a second press would repeat a correction.
    document.onclick = (event) => event.detail && event.target.closest("button")?.blur();
  }
}

function onClicks(actions) {
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

const ready = loadData().then((data) => new App(data));
ready.catch((error) => (byId("size").textContent = `This page could not be shown: ${error.message}`));
