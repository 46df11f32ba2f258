"""An image layer as a video to track."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import dask.array as da
import numpy as np

from deeptrack_e2e.data.calibration import microns, seconds
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.napari.curation import Curation
from deeptrack_e2e.napari.layers import KEY, Scene

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image


@dataclass(frozen=True)
class Input:
    """What `track` takes as its `video` and `selection`, and how the result is named and placed."""

    video: Any
    selection: dict[str, Any]
    name: str
    placing: dict[str, Any]
    folder: Path

    @classmethod
    def of(cls, layer: Image, viewer: Viewer) -> Self:
        """Time is the first axis. Of any between that and y, the plane on show is taken.

        While the viewer shows 3D, the axis before y is depth, and is taken whole.
        """
        if scene := layer.metadata.get(KEY):
            return cls.of_scene(scene)
        if layer.ndim < 3:
            raise InputError(f"{layer.name} is one image; choose a layer whose first axis is time")
        data = layer.data[0] if layer.multiscale else layer.data
        axes = 3 if viewer.dims.ndisplay == 3 and layer.ndim > 3 else 2
        plane = np.rint(layer.world_to_data(viewer.dims.point)[1:-axes]).astype(int)
        plane = plane.clip(0, np.array(data.shape[1 : layer.ndim - axes], int) - 1).tolist()
        if plane:
            data = (data if isinstance(data, np.ndarray) else da.asarray(data))[:, *plane]
        placing = {name: getattr(layer, name) for name in ("scale", "rotate", "shear", "affine", "units")}
        placing["translate"] = layer.translate + layer.scale * [0, *plane, *[0] * axes]
        stated: dict[str, Any] = {
            "pixel_size": microns(layer.scale[-1], layer.units[-1]),
            "interval": seconds(layer.scale[0], layer.units[0]),
        }
        if axes == 3:
            depth = stated["pixel_size"] and microns(layer.scale[-3], layer.units[-3])
            stated |= {"z": "all", "voxel_depth": depth}
        path = layer.source.path
        video = path if path and _holds(path, data) else data
        return cls(video, stated, layer.name, placing, Path(path).parent if path else Path.cwd())

    @classmethod
    def of_scene(cls, scene: Scene) -> Self:
        """The video of earlier tracks, with their selection and calibration."""
        curation, settings = scene.curation, scene.curation.tracks.settings
        stated = {"pixel_size": settings.get("pixel_size"), "interval": settings.get("frame_interval")}
        stated |= {"voxel_depth": settings.get("voxel_depth")} if scene.deep and stated["pixel_size"] else {}
        selection = stated | (settings.get("selection") or {})
        return cls(curation.video, selection, scene.name, scene.placing, curation.output.parent)

    def named(self, ending: str) -> Self:
        return replace(self, name=f"{self.name}{ending}")

    def scene(self, tracks: TrackGraph) -> Scene:
        output = self.folder / f"{Path(self.name).name}.tracks.csv"
        deep = len(tracks.settings["shape"]) == 3
        return Scene(Curation(tracks, self.video, output), self.name, self.placing, deep)


def _holds(path: str, data: Any) -> bool:
    """Whether a layer is just its file, which then gives its calibration and is found again by the result."""
    with suppress(InputError, OSError), open_video(path) as video:
        return len(video) == len(data) and all(
            np.array_equal(np.asarray(video[i]), data[i]) for i in video.spread(3)
        )
    return False
