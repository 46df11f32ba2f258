"""Steps through the doubts, corrects tracks and masks, saves them and learns from them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QMessageBox,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from deeptrack_e2e.analysis.cells import families
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import check_output
from deeptrack_e2e.napari.curation import Curation
from deeptrack_e2e.napari.doubt_list import DoubtList
from deeptrack_e2e.napari.inputs import Input
from deeptrack_e2e.napari.jobs import JobBar, Progress
from deeptrack_e2e.napari.layers import KEY, Scene, add_layers
from deeptrack_e2e.napari.learning import check_learnable, learn
from deeptrack_e2e.napari.picking import Picker
from deeptrack_e2e.napari.runs import tracked

# The lines of a corrections file that each button stands for.
_STEPS = {
    "Cut": "cut {chosen} at {frame} as {new}",
    "Join": "join {chosen} {other}",
    "Swap": "swap {chosen} {other} at {frame}",
    "Other is mother": "set-parent {chosen} to {other}",
    "No mother": "set-parent {chosen} to none",
    "Delete point": "delete {chosen} from {frame} to {frame}",
    "Delete track": "delete {chosen}",
    "Fine": "confirm {chosen} at {frame}",
}
_LEARN = "Learn from my corrections"
_DRAG = 4  # screen pixels


class CorrectWidget(QWidget):
    """Works on the tracks whose layer was chosen last. A click chooses a track, and Shift+click another."""

    def __init__(self, napari_viewer: Viewer):
        super().__init__()
        self.viewer, self.jobs, self.doubts = napari_viewer, JobBar(), DoubtList()
        self.scenes: list[Scene] = []
        self.buttons: dict[str, QPushButton] = {}
        self.chosen, self.other, self.epochs = _number("click"), _number("⇧ click"), _number("auto")
        self.heading, self.left, self.facts = QLabel(), QLabel(), QLabel()
        self._clicked: tuple[int, tuple[int, ...] | None] = (-1, None)
        self._lay_out()
        self.doubts.visited.connect(lambda row: self._attempt(lambda: self._visit(row)))
        for box in (self.chosen, self.other):
            box.valueChanged.connect(self._show_chosen)
        self.jobs.busy.connect(self.buttons[_LEARN].setDisabled)
        self.viewer.layers.selection.events.active.connect(self._follow_layers)
        self.viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._follow_layers()

    @property
    def picker(self) -> Picker:
        if not self.scenes:
            raise InputError("open a result, or track a layer, first")
        return Picker(self.viewer, self.scenes[-1])

    @property
    def curation(self) -> Curation:
        return self.picker.curation

    def _lay_out(self) -> None:
        def steps(*names: str) -> list[QWidget]:
            return [self._button(name, partial(self._take, name)) for name in names]

        def change(name: str, action: Callable[[], None]) -> QPushButton:
            return self._button(name, lambda: self._change(action))

        rows = [
            [self.heading],
            [self.left, *steps("Fine"), self._button("Next", self._next)],
            [self.doubts],
            [QLabel("Chosen"), self.chosen, QLabel("Other"), self.other],
            [self.facts],
            steps("Cut", "Join", "Swap"),
            steps("Other is mother", "No mother"),
            steps("Delete point", "Delete track"),
            [
                self._button("Paint", self._paint),
                self._button("New cell", self._add),
                change("Measure", lambda: self.curation.measure()),
            ],
            [change("Merge masks", self._merge), change("Split mask", self._split)],
            [
                change("Undo", lambda: self.curation.undo()),
                change("Redo", lambda: self.curation.redo()),
                change("Save…", self._save),
            ],
            [change(_LEARN, self._learn), QLabel("Epochs"), self.epochs],
            [self.jobs],
        ]
        layout = QVBoxLayout(self)
        layout.setSpacing(3)
        for widgets in rows:
            layout.addLayout(row := QHBoxLayout())
            for widget in widgets:
                row.addWidget(widget)
        for label in (self.heading, self.facts):
            label.setWordWrap(True)
            label.setTextFormat(self.jobs.message.textFormat())

    def _button(self, name: str, action: Callable[[], None]) -> QPushButton:
        button = self.buttons[name] = QPushButton(name)
        button.clicked.connect(lambda: self._attempt(action))
        return button

    def _attempt(self, action: Callable[[], None]) -> None:
        self.jobs.say("")
        with self.jobs.reporting():
            action()

    def _follow_layers(self, _: object = None) -> None:
        active = self.viewer.layers.selection.active
        layers = [*([] if self.scenes else self.viewer.layers), *([] if active is None else [active])]
        scene = next((layer.metadata[KEY] for layer in reversed(layers) if KEY in layer.metadata), None)
        if scene is None:
            return
        if (masks := scene.shown(self.viewer, "labels")) is not None:
            masks.events.paint.connect(self._show_heading)
        if self.scenes[-1:] != [scene]:
            self.scenes = [*(each for each in self.scenes if each is not scene), scene]
            self.doubts.restart()
            self._list()

    def _on_mouse(self, _: object, event: Any) -> Iterator[None]:
        start, position, direction = np.array(event.pos), event.position, event.view_direction
        yield
        while event.type == "mouse_move":
            yield
        active = self.viewer.layers.selection.active
        looking = active is None or active.mode == "pan_zoom"
        if self.scenes and looking and np.hypot(*(event.pos - start)) < _DRAG:
            box = self.other if "Shift" in event.modifiers else self.chosen
            self._attempt(lambda: self._pick(box, position, direction))

    def _pick(self, box: QSpinBox, position: tuple[float, ...], direction: np.ndarray | None) -> None:
        self._clicked = self.picker.frame, self.picker.pixel(position)
        box.setValue(self.picker.track_at(position, direction))

    def _next(self) -> None:
        self._change(self.curation.measure)
        self.doubts.next()

    def _visit(self, row: int) -> None:
        columns = self.curation.tracks.columns
        self.chosen.setValue(int(columns["particle"][row]))
        self.other.setValue(max(int(columns["parent"][row]), 0) if "parent" in columns else 0)
        self.picker.go_to(row)

    def _take(self, name: str) -> None:
        chosen, other, frame, new = (
            self.chosen.value(),
            self.other.value(),
            self.picker.frame,
            self.curation.unused(),
        )
        if not chosen or (not other and "{other}" in _STEPS[name]):
            raise InputError("click a track first" if not chosen else "Shift+click the other track first")
        columns, doubt = self.curation.tracks.columns, self.doubts.current
        if name == "Fine" and doubt is not None and columns["particle"][doubt] == chosen:
            frame = int(columns["frame"][doubt])  # The user may have looked at the frames around it.
        step = _STEPS[name].format(chosen=chosen, other=other, frame=frame, new=new)
        self._change(lambda: self.curation.take(step, frame))
        self.jobs.say(f"Done: {step}.")
        if name == "Cut":
            self.chosen.setValue(new)
        if name == "Fine":
            self.doubts.next()

    def _change(self, action: Callable[[], None]) -> None:
        """Even a refused step may have measured some paint first."""
        before = self.curation.tracks
        try:
            action()
        finally:
            if self.curation.tracks is not before:
                self.scenes[-1].redraw(self.viewer)
                self._list()
                self._show_chosen()
            self._show_heading()

    def _masks(self) -> Any:
        if (masks := self.picker.scene.shown(self.viewer, "labels")) is None:
            raise InputError("these tracks have no masks")
        return masks

    def _paint(self) -> None:
        """A second press goes back to choosing tracks."""
        masks = self.viewer.layers.selection.active = self._masks()
        masks.mode = "paint" if masks.mode == "pan_zoom" else "pan_zoom"

    def _add(self) -> None:
        self._masks().mode = "pan_zoom"
        self.chosen.setValue(self.curation.unused())
        self._paint()

    def _merge(self) -> None:
        self._masks()
        self.curation.merge(self.chosen.value(), self.other.value(), self.picker.frame)

    def _split(self) -> None:
        self._masks()
        frame, pixel = self._clicked
        if frame != self.picker.frame or pixel is None:
            raise InputError("click on the part of the mask that is another cell")
        self.other.setValue(self.curation.split(frame, pixel))

    def _save(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save the tracks", str(self.curation.output))[0]:
            self.curation.save(Path(path))
            self.jobs.say(f"Saved {path}.")

    def _learn(self) -> None:
        self.curation.measure()
        tracks, given = self.curation.tracks, Input.of_scene(self.picker.scene).named("-learned")
        check_learnable(tracks, given.video)
        offered = str(given.folder / f"{given.name}.keras")
        if not (
            name := QFileDialog.getSaveFileName(self, "Save the new model", offered, "Models (*.keras)")[0]
        ):
            return
        model, epochs = Path(name), self.epochs.value() or None
        check_output(model, map(Path, filter(None, [tracks.settings.get("model")])), ".keras")

        def work(progress: Progress) -> Scene:
            learn(tracks, given.video, model, epochs, progress)
            return tracked(given, progress, model=model, lineage=tracks.settings.get("lineage"))

        count = len(tracks.settings["corrected_frames"])
        self.jobs.start(f"Learning from {count} frames, and then tracking again…", work, self._show_learned)

    def _show_learned(self, scene: Scene) -> None:
        for layer in self.viewer.layers:
            if layer.metadata.get(KEY) and layer.as_layer_data_tuple()[2] != "image":
                layer.visible = False
        add_layers(self.viewer, scene.layers())
        self.jobs.say("These are the new model's tracks. Those that you corrected are in the hidden layers.")

    def _list(self) -> None:
        self.doubts.fill(self.curation.tracks)
        self.left.setText(f"Doubts left: {self.doubts.total:,}")
        self._show_heading()

    def _show_heading(self, _: object = None) -> None:
        self.heading.setText(f"{self.scenes[-1].name}: {'not saved' if self.curation.unsaved else 'saved'}")

    def _show_chosen(self) -> None:
        if not self.scenes:
            return
        track, cells = self.chosen.value(), families(self.curation.tracks)
        self.picker.mark({self.other.value(): "cyan", track: "white"})
        if track and (masks := self.picker.scene.shown(self.viewer, "labels")) is not None:
            masks.selected_label = track
        facts = []
        if track in cells.index:
            (first, last, mother), daughters = cells.loc[track], cells.index[cells.mother == track]
            facts = [f"Frames {first} to {last}", *[f"mother {mother}"] * int(mother >= 0)]
            facts += [f"daughters {', '.join(map(str, daughters))}"] * bool(len(daughters))
        self.facts.setText("; ".join(facts))

    def showEvent(self, event: QEvent) -> None:
        window = self.parentWidget()
        while window is not None and not isinstance(window, QMainWindow):
            window = window.parentWidget()
        if window is not None:
            window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Ask before napari closes on corrections that aren't saved."""
        if event.type() != QEvent.Type.Close:
            return False
        curations = {scene.name: scene.curation for scene in self.scenes}
        names = [name for name, each in curations.items() if each.unsaved and (each.done or each.painted)]
        question = f"The corrections of {', '.join(names)} aren't saved. Close anyway?"
        if not names or QMessageBox.question(self, "Not saved", question) == QMessageBox.StandardButton.Yes:
            return False
        event.ignore()
        return True


def _number(unset: str) -> QSpinBox:
    box = QSpinBox()
    box.setRange(0, 2**31 - 1)
    box.setSpecialValueText(unset)
    box.setKeyboardTracking(False)
    box.setMinimumWidth(100)
    return box
