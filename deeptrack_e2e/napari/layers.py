"""Tracks as napari's layers. Their first axis counts the frames that were tracked."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deeptrack_e2e.data.calibration import Calibration
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import to_napari
from deeptrack_e2e.io.formats.table import is_deep
from deeptrack_e2e.napari.arrays import PaintableMasks, lazy_frames
from deeptrack_e2e.napari.curation import Curation
from deeptrack_e2e.report.footage import open_tracked
from deeptrack_e2e.report.marks import grey_levels, ring_radius

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Layer

type LayerData = tuple[Any, dict[str, Any], str]

KEY = "deeptrack_e2e"  # in a layer's metadata: its Scene


@dataclass(eq=False)
class Scene:
    """A curation, and where its layers lie in the viewer.

    Attributes:
        placing: The layers' `scale` and `translate`, and perhaps more keywords of that kind.
        deep: Whether z is an axis. Any other axis between time and y has length 1.
    """

    curation: Curation
    name: str
    placing: dict[str, Any] = field(default_factory=dict)
    deep: bool = False

    @classmethod
    def of(cls, curation: Curation) -> Self:
        """In frame numbers and pixels, with depth in proportion."""
        deep, frames = is_deep(curation.tracks), curation.frames
        axes = "zyx" if deep else "yx"
        scale = [frames.step, *Calibration.from_record(curation.tracks.settings).voxel[-len(axes) :]]
        placing = {
            "scale": scale,
            "translate": [frames.start, *[0] * len(axes)],
            "axis_labels": ["frame", *axes],
        }
        return cls(curation, curation.output.name.partition(".")[0], placing, deep)

    @property
    def ndim(self) -> int:
        return len(self.placing["scale"])

    @property
    def radius(self) -> float:
        tracks = self.curation.tracks
        return ring_radius(
            tracks, max((tracks.settings.get("shape") or [np.nanmax(tracks.columns["x"], initial=1)])[-2:])
        )

    def points(self, tracks: TrackGraph) -> np.ndarray:
        """Each row's place in the layers' data."""
        columns, frames = tracks.columns, self.curation.frames
        between = [columns["z"]] if self.deep else [np.zeros(len(tracks))] * (self.ndim - 3)
        return np.column_stack(
            [(columns["frame"] - frames.start) / frames.step, *between, columns["y"], columns["x"]]
        )

    def layers(self) -> list[LayerData]:
        """The tracks, over their points or under their masks, which napari then chooses for painting."""
        tracks = self.curation.tracks
        shared = self.placing | {"metadata": {KEY: self}}
        data, keywords = self._tracks()
        lines = (data, keywords | shared | {"name": f"{self.name} tracks", "tail_length": 20}, "tracks")
        if tracks.masks is None:
            return [rings(self.points(tracks), self.radius, f"{self.name} points", **shared), lines]
        masks = PaintableMasks(self.curation, self.ndim - 1 - len(tracks.masks.shape))
        return [lines, (masks, shared | {"name": f"{self.name} masks", "opacity": 0.4}, "labels")]

    def shown(self, viewer: Viewer, kind: str) -> Layer | None:
        """This scene's "image", "labels", "points" or "tracks" layer."""
        own = (layer for layer in viewer.layers if layer.metadata.get(KEY) is self)
        return next((layer for layer in own if layer.as_layer_data_tuple()[2] == kind), None)

    def redraw(self, viewer: Viewer) -> None:
        if (masks := self.shown(viewer, "labels")) is not None:
            # This ends napari's own history, whose undo would paint ids that have since changed.
            mode, masks.editable = masks.mode, False
            masks.editable = True
            masks.mode = mode
            masks.refresh()
        if (points := self.shown(viewer, "points")) is not None:
            points.data = self.points(self.curation.tracks)
            points.selected_data = set()
        if (lines := self.shown(viewer, "tracks")) is not None:
            data, keywords = self._tracks()
            lines.color_by = "track_id"
            lines.data = data
            for name, value in keywords.items():
                setattr(lines, name, value)

    def _tracks(self) -> tuple[np.ndarray, dict[str, Any]]:
        if not len(self.curation.tracks):
            return np.zeros((1, self.ndim + 1)), {}  # The layer can't be empty, and one point draws nothing.
        data, keywords, _ = to_napari(self.curation.tracks)
        z = keywords["features"].get("z", data[:, 2])
        columns = {"frame": data[:, 1], "z": z, "y": data[:, -2], "x": data[:, -1]}
        del keywords["metadata"]
        return np.column_stack([data[:, 0], self.points(TrackGraph(columns))]), keywords


def rings(points: np.ndarray, radius: float, name: str, **keywords: Any) -> LayerData:
    """Points that leave their objects in sight."""
    look = {"size": 2 * radius, "face_color": "transparent", "border_color": "yellow", "border_width": 0.05}
    return (
        points,
        look | {"name": name, "ndim": points.shape[1], "out_of_slice_display": False} | keywords,
        "points",
    )


def video_layer(scene: Scene) -> LayerData:
    """The frames that were tracked, whole, and with every plane if the tracks have depth."""
    curation = scene.curation
    video = open_tracked(curation.tracks, curation.video, whole=True)
    flat = video.projected()

    def read(index: int) -> np.ndarray:
        index = video.numbers.index(curation.frames[index])
        if not scene.deep:
            return flat[index]
        return np.asarray(video[index]) if video.deep else video[index][None]

    limits = grey_levels([flat[index] for index in video.spread(3)])
    keywords = {"name": scene.name, "contrast_limits": limits, "metadata": {KEY: scene}, "rgb": False}
    return lazy_frames(read, len(curation.frames)), keywords | scene.placing, "image"


def add_layers(viewer: Viewer, layers: list[LayerData]) -> None:
    for data, keywords, kind in layers:
        getattr(viewer, f"add_{kind}")(data, **keywords)
