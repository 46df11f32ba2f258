"""The one road from a video to its tracks."""

import warnings
from os import PathLike
from typing import Any

import numpy as np

from deeptrack_e2e import zoo
from deeptrack_e2e.errors import InputError, RangeWarning
from deeptrack_e2e.inference.detection import detect_entities
from deeptrack_e2e.inference.detector import Detector, load_detector
from deeptrack_e2e.inference.population import POLARITIES, limit_overlaps, weigh_by_population
from deeptrack_e2e.inference.significance import significant
from deeptrack_e2e.inference.survey import Survey, check_range, survey_video
from deeptrack_e2e.io.frames import Video
from deeptrack_e2e.io.video import open_video
from deeptrack_e2e.linking import Links, link_entities
from deeptrack_e2e.linking.linker import check_options
from deeptrack_e2e.tracks import Entities, Tracks

_LINK_BY = ("both", "motion", "attention")


def track(
    video: Any,
    model: Any = zoo.DEFAULT,
    *,
    diameter: float | None = None,
    polarity: str | None = None,
    search_range: float | None = None,
    memory: int | None = None,
    threshold: float = 0.5,
    link_by: str = "both",
    progress: bool = False,
) -> Tracks:
    """Find the objects in a video and link them. What is left at None is estimated from the video.

    Args:
        video: A TIFF stack, image folder, movie or `.npy` file, an array (T, H, W) or a list of frames.
        model: A zoo name, a `.keras` file or a tracker.
        diameter: The objects' typical width in pixels.
        polarity: "bright", "dark" or "both".
        search_range: The longest step from one frame to the next, in pixels.
        memory: The most frames that an object may be missing from its track.
        threshold: How probable a point must be, given its neighbouring frames, to be kept.
        link_by: "both", or "motion" or "attention" to see what each achieves alone.
        progress: Whether to show a progress bar.
    """
    _check_options(diameter, polarity, threshold)
    check_options(search_range, memory, "none")
    if link_by not in _LINK_BY:
        raise InputError(f"link_by must be one of {', '.join(_LINK_BY)}; got {link_by!r}")
    with open_video(video) as frames:
        survey, entities, polarity = _find(frames, model, diameter, polarity, progress)
    links = link_entities(
        entities,
        **_link_evidence(entities, link_by),
        frame_shape=frames.shape,
        search_range=search_range,
        memory=memory,
        threshold=threshold,
    )
    table = _table(entities, links)
    pixels = frames.pixels / survey.reduction**2
    contrast = np.abs(table["contrast"]) / survey.noise
    kept = significant(links.particle, entities.score[links.rows], contrast, pixels, threshold)
    table = {name: column[kept] for name, column in table.items()}
    table["particle"] = np.unique(table["particle"], return_inverse=True)[1] + 1
    settings = {"diameter": survey.diameter, "polarity": polarity, "noise": survey.noise, **links.settings}
    tracks = Tracks(table, settings | {"threshold": threshold})
    if not len(tracks):
        warnings.warn(
            f"no objects were found in {frames.name}; if it has some, give --diameter or lower --threshold",
            RangeWarning,
            stacklevel=2,
        )
    return tracks


def detect(
    images: Any,
    model: Any,
    *,
    diameter: float | None = None,
    polarity: str | None = None,
    threshold: float = 0.5,
) -> list[np.ndarray]:
    """The positions (n, 2) in each image, from that image's evidence alone. Arguments are as for `track`."""
    _check_options(diameter, polarity, threshold)
    with open_video(images) as frames:
        _, entities, _ = _find(frames, model, diameter, polarity, False)
    kept = entities.likelier(threshold)
    return np.split(entities.position[kept], np.searchsorted(entities.frame[kept], np.arange(1, len(frames))))


def _find(
    video: Video, model: Any, diameter: float | None, polarity: str | None, progress: bool
) -> tuple[Survey, Entities, str]:
    detector: Detector = load_detector(model) if isinstance(model, str | PathLike) else model.detector()
    survey = survey_video(video, detector, diameter)
    check_range(survey, detector)
    entities, polarity = weigh_by_population(detect_entities(video, detector, survey, progress), polarity)
    return survey, limit_overlaps(entities, video.pixels), polarity


def _check_options(diameter: float | None, polarity: str | None, threshold: float) -> None:
    if diameter is not None and not 0 < diameter <= 1000:
        raise InputError(f"the diameter must be above 0 and at most 1000 pixels; got {diameter}")
    if polarity not in (None, *POLARITIES):
        raise InputError(f"the polarity must be one of {', '.join(POLARITIES)}; got {polarity!r}")
    if not 0 < threshold < 1:
        raise InputError(f"the threshold is a probability between 0 and 1; got {threshold}")


def _link_evidence(entities: Entities, link_by: str) -> dict[str, Any]:
    measured = entities.measurements
    evidence: dict[str, Any] = {"motion": link_by != "attention", "uncertainty": measured["uncertainty"]}
    if "key" in measured and link_by != "motion":
        keys = measured["key"]
        evidence["similarity"] = lambda earlier, later: np.einsum("nk,nk->n", keys[earlier], keys[later])
    elif link_by == "attention":
        raise InputError("a model without attention can only link by motion")
    if link_by == "both":
        evidence["features"] = np.c_[
            np.log(measured["contrast"]), np.log(measured["diameter"]), measured["polarity"]
        ]
    return evidence


def _table(entities: Entities, links: Links) -> dict[str, np.ndarray]:
    rows = links.rows
    measured = {name: values[rows] for name, values in entities.measurements.items()}
    y, x = entities.position[rows].T.round(4)
    return {
        "frame": entities.frame[rows],
        "particle": links.particle,
        "y": y,
        "x": x,
        "score": links.score.round(4),
        "uncertainty": measured["uncertainty"].astype(float).round(4),
        "diameter": measured["diameter"].astype(float).round(2),
        "contrast": np.copysign(measured["contrast"], measured["polarity"]),
        "intensity": measured["intensity"],
        "background": measured["background"],
    }
