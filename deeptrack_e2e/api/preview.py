"""What a model finds in a few frames, before a long run."""

from pathlib import Path
from typing import Any

from deeptrack_e2e.api.networks import chosen_model, load_network, model_name
from deeptrack_e2e.assembly.options import Options
from deeptrack_e2e.assembly.parts import network_for, pipeline_for
from deeptrack_e2e.data.graph import TrackGraph
from deeptrack_e2e.data.protocols import DetectorSettings
from deeptrack_e2e.data.video import Video
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.pipeline import Pipeline
from deeptrack_e2e.report.picture import save_preview
from deeptrack_e2e.runtime.batches import detect_batch

_FRAMES = 3


def preview(source: Any, path: Path, model: Any = None, **keywords: Any) -> tuple[str, ...]:
    """Draw the first, middle and last frame, and return any warnings. The keywords are those of `track`."""
    options, selection = Options.split(**keywords)
    model = chosen_model(model, options)
    with open_video(source, **selection) as video:
        pipeline = pipeline_of(model, options, video)
        settings, shown = pipeline.detector.fit(video), video.spread(_FRAMES)
        found = [found_in_frame(pipeline, settings, video, index) for index in shown]
        images = [video.projected()[index] for index in shown]
        save_preview(images, found, path, [video.numbers[index] for index in shown])
    return settings.warnings


def pipeline_of(model: Any, options: Options, video: Video) -> Pipeline:
    """The one that `track` would run."""
    return pipeline_for(
        network_for(video, load_network(model), model_name(model), options)[0], options, video.deep
    )


def found_in_frame(
    pipeline: Pipeline, settings: DetectorSettings, video: Video, index: int, neighbours: int = 2
) -> TrackGraph:
    """The objects of one frame, judged with this many frames on either side."""
    frames = video.read(
        range(len(video))[max(index - neighbours, 0) : index + neighbours + 1], settings.all_channels
    )
    tracks = pipeline.link([detect_batch(pipeline.detector, settings, frames)], settings, video)
    return tracks.take(tracks.columns["frame"] == index)
