"""From a click to a track, and from a track to the view."""

import numpy as np
from napari import Viewer
from napari.layers import Layer

from deeptrack_e2e.analysis.paths import numbers
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.napari.layers import Scene, add_layers, rings

_MARKS = "chosen"
_RADII_IN_VIEW = 16


class Picker:
    """Finds and shows the objects of a scene."""

    def __init__(self, viewer: Viewer, scene: Scene):
        self.viewer, self.scene, self.curation = viewer, scene, scene.curation

    @property
    def layer(self) -> Layer:
        """One that knows how the scene lies in the world."""
        for kind in ("tracks", "labels", "points"):
            if (layer := self.scene.shown(self.viewer, kind)) is not None:
                return layer
        raise InputError("the layers of these tracks were removed; save them, and open that file")

    @property
    def frame(self) -> int:
        frames = self.curation.frames
        return frames[
            int(np.clip(round(self.layer.world_to_data(self.viewer.dims.point)[0]), 0, len(frames) - 1))
        ]

    def pixel(self, position: tuple[float, ...]) -> tuple[int, ...] | None:
        """The pixel of the masks at a place in the world."""
        if (masks := self.curation.tracks.masks) is None:
            return None
        place = np.rint(self.layer.world_to_data(position)[-len(masks.shape) :]).astype(int)
        return tuple(place.tolist()) if ((place >= 0) & (place < masks.shape)).all() else None

    def track_at(self, position: tuple[float, ...], direction: np.ndarray | None = None) -> int:
        """The id at a place in the world, or along a line of sight from it, or 0."""
        if self.curation.tracks.masks is not None and (direction is None or not self.scene.deep):
            return int(self.curation.labels(self.frame)[pixel]) if (pixel := self.pixel(position)) else 0
        tracks = self.curation.tracks.take(self.curation.tracks.columns["frame"] == self.frame)
        scale = np.asarray(self.layer.scale)[1:] / self.layer.scale[-1]
        apart = (self.scene.points(tracks) - self.layer.world_to_data(position))[:, 1:] * scale
        if direction is not None and self.scene.deep:
            apart -= np.outer(apart @ direction[-3:], direction[-3:])
        distance = np.nan_to_num(np.linalg.norm(apart, axis=1), nan=np.inf)
        near = distance.min(initial=np.inf) < 2 * self.scene.radius
        return int(tracks.columns["particle"][distance.argmin()]) if near else 0

    def go_to(self, row: int) -> None:
        """Show a row's frame, close enough to see its neighbours."""
        place = self.layer.data_to_world(self.scene.points(self.curation.tracks.take(np.array([row])))[0])
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        dims.set_point(range(dims.ndim - len(place), dims.ndim), place)
        camera.center = np.asarray(dims.point)[list(dims.displayed)] if dims.ndisplay == 3 else place[-2:]
        camera.zoom = max(camera.zoom, 600 / (_RADII_IN_VIEW * self.scene.radius * self.layer.scale[-1]))

    def mark(self, colours: dict[int, str]) -> None:
        """Ring the points of some tracks, each in its colour."""
        tracks, layers = self.curation.tracks, self.viewer.layers
        tracks = tracks.take(np.isin(tracks.columns["particle"], list(colours)))
        points, active = self.scene.points(tracks), layers.selection.active
        marks = next((layer for layer in layers if layer.metadata.get(_MARKS) is self.scene), None)
        if marks is None and len(tracks):
            keywords = self.scene.placing | {"metadata": {_MARKS: self.scene}}
            add_layers(self.viewer, [rings(points, 1.4 * self.scene.radius, _MARKS, **keywords)])
            marks, layers.selection.active = layers[-1], active
        if marks is not None:
            marks.data, marks.selected_data = points, set()
        if marks is not None and len(tracks):
            marks.border_color = [colours[track] for track in tracks.columns["particle"].tolist()]
            area = numbers(tracks, "area")
            marks.size = 2.8 * self.scene.radius if area is None else 1.5 * np.sqrt(np.nan_to_num(area)) + 3
