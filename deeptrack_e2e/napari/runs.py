"""The work behind Preview and Track."""

from typing import Any

from deeptrack_e2e.api.preview import found_in_frame, pipeline_of
from deeptrack_e2e.api.tracking import track
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.io.formats.earlier import with_checksums
from deeptrack_e2e.io.placing import in_source
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.napari.inputs import Input
from deeptrack_e2e.napari.jobs import Progress
from deeptrack_e2e.napari.layers import Scene


def previewed(given: Input, index: int, model: Any, **keywords: Any) -> Scene:
    """The objects in one frame, by what is estimated from the whole video."""
    with open_video(given.video, **given.selection) as video:
        pipeline = pipeline_of(model, Options(**keywords), video)
        found = found_in_frame(pipeline, pipeline.detector.fit(video), video, index)
        return given.scene(in_source(found, video))


def tracked(given: Input, progress: Progress, **keywords: Any) -> Scene:
    """The result of `track`, ready to be shown."""
    tracks = track(given.video, progress=progress, **given.selection, **keywords)
    tracks.settings.update(with_checksums(tracks.settings))
    return given.scene(tracks)
