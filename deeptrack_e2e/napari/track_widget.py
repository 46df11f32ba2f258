"""Tracks an image layer."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QPushButton,
    QWidget,
)

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.linking.lineage import LINEAGES
from deeptrack_e2e.napari.inputs import Input
from deeptrack_e2e.napari.jobs import JobBar
from deeptrack_e2e.napari.layers import Scene, add_layers, rings
from deeptrack_e2e.napari.runs import previewed, tracked
from deeptrack_e2e.runtime import registry

_OWN = "the model's"


class TrackWidget(QWidget):
    """A layer, a model, and the few options that are worth trying."""

    def __init__(self, napari_viewer: Viewer):
        super().__init__()
        self.viewer, self.jobs, self._previewed = napari_viewer, JobBar(), ""
        self.layer, self.model, self.lineage = QComboBox(), QComboBox(), QComboBox()
        self.model.addItems(list(registry.manifest()))
        self.model.setCurrentText(registry.DEFAULT)
        self.lineage.addItems([_OWN, *LINEAGES])
        for box in (self.layer, self.model):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.diameter, self.threshold = _number("estimated", 1000, 1), _number(_OWN, 0.99, 0.05)
        self.browse, self.preview, self.run = (
            QPushButton("File…"),
            QPushButton("Preview frame"),
            QPushButton("Track"),
        )
        self._lay_out()
        self.browse.clicked.connect(self._browse)
        self.preview.clicked.connect(self._preview)
        self.run.clicked.connect(self._track)
        for button in (self.preview, self.run):
            self.jobs.busy.connect(button.setDisabled)
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._list_layers)
        self._list_layers()

    def _lay_out(self) -> None:
        form, models, buttons = QFormLayout(self), QHBoxLayout(), QHBoxLayout()
        models.addWidget(self.model, 1)
        models.addWidget(self.browse)
        buttons.addWidget(self.preview)
        buttons.addWidget(self.run)
        form.addRow("Layer", self.layer)
        form.addRow("Model", models)
        form.addRow("Diameter (px)", self.diameter)
        form.addRow("Threshold", self.threshold)
        form.addRow("Lineage", self.lineage)
        form.addRow(buttons)
        form.addRow(self.jobs)

    def _list_layers(self, _: object = None) -> None:
        chosen = self.layer.currentText()
        self.layer.clear()
        self.layer.addItems([layer.name for layer in self.viewer.layers if isinstance(layer, Image)])
        self.layer.setCurrentText(chosen)

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "A trained model", "", "Models (*.keras)")[0]:
            self.model.addItem(path)
            self.model.setCurrentText(path)

    def _request(self) -> tuple[Input, dict[str, Any]]:
        if not self.layer.count():
            raise InputError("open a video first")
        given = Input.of(self.viewer.layers[self.layer.currentText()], self.viewer)
        return given, {
            "model": self.model.currentText(),
            "diameter": self.diameter.value() or None,
            "threshold": self.threshold.value() or None,
            "lineage": self.lineage.currentText() if self.lineage.currentIndex() else None,
        }

    def _preview(self) -> None:
        with self.jobs.reporting():
            given, keywords = self._request()
            layer = self.viewer.layers[self.layer.currentText()]
            count = layer.level_shapes[0][0]
            index = int(np.clip(round(layer.world_to_data(self.viewer.dims.point)[0]), 0, count - 1))
            self.jobs.start(
                "Looking at this frame…", lambda _: previewed(given, index, **keywords), self._show_preview
            )

    def _show_preview(self, scene: Scene) -> None:
        self._drop_preview()
        found = scene.curation.tracks
        if found.masks is None:
            layer = rings(scene.points(found), scene.radius, "preview", **scene.placing)
        else:
            data, keywords, kind = scene.layers()[-1]
            layer = data, keywords | {"name": "preview", "metadata": {}}, kind
        add_layers(self.viewer, [layer])
        self._previewed = self.viewer.layers[-1].name
        self.viewer.layers[-1].editable = False
        self.jobs.say(_account(f"{len(found)} objects in this frame", found))

    def _drop_preview(self) -> None:
        if self._previewed in self.viewer.layers:
            self.viewer.layers.remove(self._previewed)

    def _track(self) -> None:
        with self.jobs.reporting():
            given, keywords = self._request()
            self.jobs.start("Tracking…", lambda progress: tracked(given, progress, **keywords), self._show)

    def _show(self, scene: Scene) -> None:
        self._drop_preview()
        add_layers(self.viewer, scene.layers())
        tracks = scene.curation.tracks
        self.jobs.say(
            _account(f"{tracks.count} tracks of {len(tracks)} points", tracks) + " Save them in Correct."
        )


def _account(count: str, tracks: TrackGraph) -> str:
    diameter = tracks.settings.get("diameter")
    size = f", with a diameter of {diameter:.3g} px" if diameter else ""
    return " ".join(
        [f"{count}{size}.", *(f"Warning: {text}." for text in tracks.settings.get("warnings", ()))]
    )


def _number(unset: str, most: float, step: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(0, most)
    box.setSingleStep(step)
    box.setSpecialValueText(unset)
    return box
