"""Opens the masks that `link` joins, and the video that they belong to."""

from contextlib import ExitStack
from typing import Any

from deeptrack_e2e.data.protocols import Detector
from deeptrack_e2e.data.video import Timeline, Video
from deeptrack_e2e.detection.masks import MaskDetector
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.video import open_labels, open_video


def open_masks(
    source: Any, images: Any, keep_ids: bool, selection: dict[str, Any], files: ExitStack
) -> tuple[Timeline, Detector]:
    if images is None:
        labels = files.enter_context(open_labels(source, **selection))
        return labels, MaskDetector(labels, keep_ids)
    video: Video = files.enter_context(open_video(images, **selection))
    shared = {name: selection[name] for name in ("frames", "roi") if name in selection}
    labels = files.enter_context(open_labels(source, **shared))
    if (len(labels), labels.whole_shape) != (len(video), video.whole_shape):
        raise InputError(
            f"{labels.name} has {len(labels)} frames of {labels.whole_shape}, "
            f"but {video.name} has {len(video)} of {video.whole_shape}"
        )
    return video, MaskDetector(labels, keep_ids)
