"""Opens the masks that `link` joins, and the video that they belong to."""

from contextlib import ExitStack
from typing import Any

from deeptrack_e2e.data.protocols import Detector
from deeptrack_e2e.data.video import Timeline, Video
from deeptrack_e2e.detection.masks import MaskDetector
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.frames import LabelVideo
from deeptrack_e2e.io.video import open_labels, open_labels_of, open_video


def open_masks(
    source: Any, images: Any, keep_ids: bool, selection: dict[str, Any], files: ExitStack
) -> tuple[Timeline, Detector]:
    """The frames to run on, and the detector of their masks."""
    if images is None:
        labels = files.enter_context(open_labels(source, **selection))
        return labels, MaskDetector(labels, keep_ids)
    labels = files.enter_context(open_labels_of(source, selection))
    video = files.enter_context(_video_of(labels, images, selection))
    if (video.numbers, video.whole_shape) != (labels.numbers, labels.whole_shape):
        raise InputError(
            f"{labels.name} has {len(labels)} frames of {labels.whole_shape}, "
            f"but {video.name} has {len(video)} of {video.whole_shape}"
            + "; choose with --z"
            * (video.deep and not labels.deep)
        )
    video.calibration = video.calibration.completed(labels.calibration)
    return video, MaskDetector(labels, keep_ids)


def _video_of(labels: LabelVideo, images: Any, selection: dict[str, Any]) -> Video:
    """Masks that were saved of some frames go with the whole video, or with just those frames of it."""
    if labels.stored == range(labels.whole_length):
        return open_video(images, **selection)
    selection = {option: value for option, value in selection.items() if option != "frames"}
    with open_video(images, **selection) as whole:
        is_cut = whole.whole_length == labels.whole_length
    if not is_cut:
        return open_video(images, frames=labels.numbers, **selection)
    # The user's interval is that of the whole video's frames.
    fps, interval = selection.pop("fps", None), selection.pop("interval", None)
    video = open_video(images, **selection)
    video.renumber(labels.stored, labels.numbers)
    video.calibration = video.calibration.overridden(None, fps, interval)
    return video
