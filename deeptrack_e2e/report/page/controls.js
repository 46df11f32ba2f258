// What each button and key does.

import { byId } from "./dom.js";

function onClicks(actions) {
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

function connectPlayer(app) {
  onClicks({
    play: () => app.togglePlay(),
    back: () => app.seek(app.time - 1),
    forward: () => app.seek(app.time + 1),
    "zoom-in": () => app.viewer.zoomBy(1.5),
    "zoom-out": () => app.viewer.zoomBy(1 / 1.5),
    "zoom-fit": () => app.viewer.fit(),
  });
  byId("scrubber").oninput = (event) => app.seek(Number(event.target.value));
  byId("brightness").oninput = (event) => (byId("picture").style.filter = `brightness(${2 ** event.target.value})`);
  for (const id of ["show-marks", "show-trails", "show-ids"]) byId(id).onchange = () => app.viewer.draw();
  byId("find").onsubmit = (event) => {
    event.preventDefault();
    const typed = byId("find-id").value.trim();
    byId("find-id").value = "";
    byId("find-id").blur();
    if (typed && app.editor.rows.has(Number(typed))) return app.visit(Number(typed), app.time);
    app.say(`There is no track ${typed}.${app.question ? " Nothing was changed." : ""}`);
  };
  window.onresize = () => app.redrawFigures();
}

function connectCorrections(app) {
  const frame = () => app.data.frameAt(app.time);
  const withOther = (button, step, text) => () =>
    app.ask(app.question?.button === button ? null : { button, text: text(), answer: (other) => app.correct(step(other)) });
  onClicks({
    cut: () => app.correct(["cut", app.selected, frame(), app.editor.unused]),
    join: withOther("join", (other) => ["join", app.selected, other], () => `Click the track to join with ${app.selected}, in any frame.`),
    swap: withOther("swap", (other) => ["swap", app.selected, other, frame()], () => `Click the track that was swapped with ${app.selected}, in the first wrong frame.`),
    "set-mother": withOther("set-mother", (other) => ["set-parent", app.selected, other], () => `Click the mother of ${app.selected}.`),
    "no-mother": () => app.correct(["set-parent", app.selected, null]),
    "delete-point": () => app.correct(["delete", app.selected, frame(), frame()]),
    "delete-track": () => app.correct(["delete", app.selected, null, null]),
    "next-doubt": () => app.doubts.next(),
    fine: () => app.doubts.confirm(),
    undo: () => app.undo(),
    redo: () => app.redo(),
  });
}

function connectFiles({ saving }) {
  onClicks({
    save: () => saving.save(),
    "save-as": () => saving.save(true),
    arrived: () => saving.arrived(),
    open: () => byId("file").click(),
  });
  byId("save-as").hidden = !window.showSaveFilePicker;
  byId("file").onchange = async ({ target }) => {
    await saving.open(target.files[0]);
    target.value = "";
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) saving.open(event.dataTransfer.files[0]);
  };
}

// Whether the control that has the focus needs this key.
function isItsOwn({ key, target }) {
  if (target.matches("#find-id")) return /^\d$/.test(key) || (key.startsWith("Arrow") && target.value !== "");
  if (target.matches("#brightness")) return key.startsWith("Arrow");
  return key === " " && target.matches("button, summary, [type=checkbox]");
}

function connectKeys(app) {
  const press = (id) => () => byId(id).click();
  const keys = {
    arrowleft: (event) => app.seek(app.time - (event.shiftKey ? 10 : 1)),
    arrowright: (event) => app.seek(app.time + (event.shiftKey ? 10 : 1)),
    escape: ({ target }) => {
      target.blur();
      if (app.question) app.ask(null);
      else app.select(null);
    },
    " ": press("play"),
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("zoom-fit"),
    n: press("next-doubt"),
    f: press("fine"),
  };
  const commands = { z: (event) => byId(event.shiftKey ? "redo" : "undo").click(), y: press("redo"), s: press("save") };
  document.onkeydown = (event) => {
    const action = (event.ctrlKey || event.metaKey ? commands : keys)[event.key.toLowerCase()];
    if (!action || event.altKey || isItsOwn(event)) return;
    event.preventDefault();
    action(event);
  };
  // Left focused by the mouse, a control would take the keys, and the space bar would repeat a correction.
  let pointing = false;
  document.addEventListener("pointerdown", () => (pointing = true));
  document.addEventListener("keydown", () => (pointing = false));
  document.addEventListener("click", () => pointing && document.querySelector(":focus:not(#find-id)")?.blur());
}

export function connect(app) {
  for (const each of [connectPlayer, connectCorrections, connectFiles, connectKeys]) each(app);
}
