"""Small views of a video, in which the same objects come to lie at any place."""

from itertools import compress

import numpy as np

from deeptrack_e2e.api.preview import found_in_frame
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.parts import pipeline_for
from deeptrack_e2e.data.detections import Detections
from deeptrack_e2e.data.video import Frames, Video
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.runtime.network import Network
from deeptrack_e2e.tracks import Tracks

# The tracked image, then its channels if the model reads those.
type View = list[np.ndarray]

_FRAMES = 12
_DIAMETERS_A_SIDE, _SMALLEST_SIDE = 6, 64
# Of a cell that the edge cuts, this much must be in view for it to count.
_VISIBLE_SHARE = 0.5


class Views:
    """Some frames of a video, their objects, and a model that is set up for them.

    Args:
        video: The source of the views.
        network: The model.
        truth: The video's objects. Without it, what the model finds in the whole frames.

    Attributes:
        side: Of a view, in pixels.
        diameter: Of a typical object.
        objects: (n, 3): the frame among those read, y and x.
    """

    def __init__(self, video: Video, network: Network, truth: Tracks | None = None):
        pipeline = pipeline_for(network, Options())
        self._detector, self._settings = pipeline.detector, pipeline.detector.fit(video)
        self._frames, self._masks, objects = [], [], []
        for number, index in enumerate(video.spread(_FRAMES)):
            self._frames.append(video.read(range(index, index + 1), self._settings.all_channels))
            if truth is None:
                known = found_in_frame(pipeline, self._settings, video, index, neighbours=0)
            else:
                known = truth.take(truth.columns["frame"] == index)
            objects.append(np.c_[np.full(len(known), number), known.columns["y"], known.columns["x"]])
            self._masks += list(known.masks or [])
        self.diameter, self.objects = self._settings.diameter or 5.0, np.concatenate(objects)
        # Those at the video's own edge are cut, and could only ever be seen in the outer bands.
        places = self.objects[:, 1:]
        whole = (np.minimum(places, np.subtract(video.shape, 1) - places) >= self.diameter).all(axis=1)
        self.objects, self._masks = self.objects[whole], list(compress(self._masks, whole))
        if not len(self.objects):
            raise InputError(f"the model finds no objects in {video.name}, so there is nothing to measure")
        self.side = max(_SMALLEST_SIDE, round(_DIAMETERS_A_SIDE * self.diameter))
        if min(video.shape) < 1.5 * self.side:
            raise InputError(
                f"{video.name} is too small to move a view over; sides must be {1.5 * self.side:.0f} or more"
            )
        self.shape = video.shape

    def cut(self, frame: int, corner: np.ndarray) -> View:
        """A view of a frame."""
        (rows, columns), read = (slice(start, start + self.side) for start in corner), self._frames[frame]
        return [part[..., rows, columns].copy() for part in (*read.images, *read.channels)]

    def expected(self, frame: int, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the objects in a view, and their places there: of a cell, that of its visible part."""
        places = self.objects[:, 1:] - corner
        inside = (np.abs(places + 0.5 - self.side / 2) <= self.side / 2).all(axis=1)
        rows = np.flatnonzero(inside & (self.objects[:, 0] == frame))
        for row in rows if self._masks else ():
            mask = self._masks[row]
            pixels = np.argwhere(mask.pixels) + np.subtract((mask.top, mask.left), corner)
            visible = pixels[((pixels >= 0) & (pixels < self.side)).all(axis=1)]
            places[row] = visible.mean(axis=0) if len(visible) >= _VISIBLE_SHARE * len(pixels) else np.nan
        rows = rows[np.isfinite(places[rows, 0])]
        return rows, places[rows]

    def find(self, views: list[View]) -> Detections:
        """The candidates in some views."""
        images, channels = [view[0] for view in views], [view[-1] for view in views]
        frames = Frames(range(len(views)), images, channels, self._frames[0].coloured)
        return self._detector.detect(frames, self._settings)

    def accepted(self, candidates: Detections) -> np.ndarray:
        """The rows of those that pass on their own view's evidence."""
        return candidates.likelier()
