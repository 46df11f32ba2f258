"""The truth, with what its benchmark keeps beside the tracks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.io.formats import format_of, load_tracks
from deeptrack_e2e.io.formats.ctc import numbered_images, numbered_slices, track_file
from deeptrack_e2e.io.formats.labels import holds_instances, tracks_in, with_ignored
from deeptrack_e2e.io.outlines import Outlines
from deeptrack_e2e.io.video import open_labels


@dataclass(frozen=True)
class Truth:
    """Tracks, and what else there is to compare with.

    Attributes:
        outlined: The tracks with their full outlines. None if they have no masks, or only markers.
        gold: The challenge's SEG images, by (frame,) or by (frame, slice).
        ignored: Gives a frame's pixels that were not annotated.
    """

    tracks: TrackGraph
    outlined: TrackGraph | None
    gold: dict[tuple[int, ...], Path] = field(default_factory=dict)
    ignored: Callable[[int], np.ndarray] | None = None

    @classmethod
    def of(cls, source: TrackGraph | str | PathLike[str], masks: object = None) -> Truth:
        tracks = source if isinstance(source, TrackGraph) else load_tracks(source, masks)
        truth = cls(tracks, None if tracks.masks is None else tracks)
        if isinstance(source, TrackGraph) or tracks.masks is None:
            return truth
        path, shape = Path(source), tracks.masks.shape
        if format_of(path) == "ctc":
            markers = (track_file(path) or path).absolute().parent
            if markers.name == "TRA":
                outlines = Outlines(markers)
                frames = ((number, outlines.frame(number)) for number in outlines.numbers)
                outlined = None if outlines.unoutlined else tracks_in(frames, shape, str(path))
                folder = markers.with_name("SEG")
                whole = {(number,): image for number, image in numbered_images(folder).items()}
                return cls(tracks, outlined, dict([*whole.items(), *numbered_slices(folder).items()]))
        elif format_of(path) == "mots":
            from deeptrack_e2e.io.formats.mots import Instances

            instances = Instances(path)
            return replace(truth, ignored=lambda number: instances.frame(number) < 0)
        elif holds_instances(path):
            images = open_labels(path)
            return replace(truth, ignored=lambda number: with_ignored(images[number], path) < 0)
        return truth
