"""What a model finds in a few frames, before a long run."""

from pathlib import Path
from typing import Any

from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.kinds import survey
from deeptrack_e2e.linking.windows import DetectionStore
from deeptrack_e2e.options import Options
from deeptrack_e2e.report.picture import save_preview
from deeptrack_e2e.runtime.network import load_network

_FRAMES, _NEIGHBOURS = 3, 2


def preview(source: Any, model: Any, options: Options, selection: dict[str, Any], path: Path) -> list[str]:
    """Draw the first, middle and last frame, each judged with its neighbours. Returns any warnings."""
    with open_video(source, **selection) as video:
        kind, found = survey(video, load_network(model), options), []
        shown = video.spread(_FRAMES)
        for index in shown:
            run = range(len(video))[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
            tracks = kind.link(DetectionStore([kind.find([kind.read(video, i) for i in run], run.start)]), 1)
            found.append(tracks.take(tracks.columns["frame"] == index))
        save_preview(
            [video[index] for index in shown], found, path, [video.numbers[index] for index in shown]
        )
    return kind.warnings
