"""The scores in the manifest, on simulations that no model trained on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from deeptrack_e2e.api.tracking import track
from deeptrack_e2e.metrics import gated_metrics, mask_metrics, thesis_metrics
from deeptrack_e2e.simulate import SpotVideo, mie_clips
from deeptrack_e2e.simulate.named import with_truth
from deeptrack_e2e.simulate.spots import tracks_of
from deeptrack_e2e.tracks import Tracks

SPOT_SCENES: dict[str, dict[str, Any]] = {
    "spots at twice the noise": {"contrast": 2.2, "width": 1.7},
    "300 spots": {"count": 300, "width": 1.3, "contrast": 12},
    "swimming spots": {"count": 100, "speed": 5, "step": 0.8},
    "blinking spots": {"count": 60, "blinking": 0.15},
    "mixed spots": {"count": 50, "step": 5, "variety": 0.3, "width": 2, "contrast": 6, "dark": 0.4},
    "large spots": {"count": 12, "width": 5, "variety": 0.05, "shape": (320, 320)},
}
VOLUME_SCENES: dict[str, dict[str, Any]] = {
    "spots at twice the noise": {"contrast": 2},
    "200 spots": {"count": 200, "width": 1.3},
    "spots in five slices": {"shape": (5, 96, 96), "count": 20},
}
_VOLUME: dict[str, Any] = {"frames": 20, "shape": (24, 96, 96)}
_SEED = 2027
_COLONIES, _IN_VIEW = 4, 5


def on_spots(model: Any) -> dict[str, dict[str, float]]:
    """Detection F1, position error and link F1 on each of `SPOT_SCENES`."""
    scores = {}
    for name, settings in SPOT_SCENES.items():
        video, truth = SpotVideo(**settings, seed=_SEED).resolve()
        scores[name] = _headline(track(video, model), truth)
    return scores


def on_volumes(model: Any) -> dict[str, dict[str, float]]:
    """The same on each of `VOLUME_SCENES`, whose slices are two pixels apart."""
    scores = {}
    for name, settings in VOLUME_SCENES.items():
        video, truth = SpotVideo(**_VOLUME | settings, seed=_SEED).resolve()
        scores[name] = _headline(track(video, model, z="all", pixel_size=1, voxel_depth=2), truth)
    return scores


def on_mie(model: Any, clips: int = 200) -> dict[str, dict[str, float]]:
    """The same on the clips of Jägenstedt (2023), with its measures and link F1 from attention alone."""
    scores = {}
    for radii in ("fixed", "random"):
        np.random.seed(_SEED)
        pipeline = mie_clips(radii, with_positions=True)
        scores[f"Mie spheres of {radii} radius"] = on_clips(
            model, [pipeline.update()() for _ in range(clips)]
        )
    return scores


def on_clips(model: Any, clips: list[Any], attention: bool = True) -> dict[str, float]:
    """Those measures over some (frames, positions)."""

    def tracked(link_by: str) -> pd.DataFrame:
        return _joined([track(video, model, link_by=link_by).to_dataframe() for video, _ in clips])

    truth = _joined([tracks_of(np.array(positions)).to_dataframe() for _, positions in clips])
    found = tracked("both")
    thesis = thesis_metrics(found, truth)
    return _headline(found, truth) | {
        "attention_link_f1": gated_metrics(tracked("attention"), truth)["link_f1"] if attention else np.nan,
        **{name: thesis[name] for name in ("mae", "missed_rate", "false_rate")},
    }


def on_yeast(model: Any) -> dict[str, dict[str, float]]:
    """Segmentation F, tracking F and the share of buds with the right mother, on growing colonies."""
    return {name: _on_colonies(model, name, count=10) for name in ("yeast-phase", "yeast-brightfield")}


def on_cells(model: Any) -> dict[str, dict[str, float]]:
    """The same on dividing nuclei and rods."""
    return {"nuclei": _on_colonies(model, "nuclei", count=20), "rods": _on_colonies(model, "rods", count=6)}


def _on_colonies(model: Any, name: str, count: int) -> dict[str, float]:
    scores, verdicts = [], []
    for seed in range(_SEED, _SEED + _COLONIES):
        video, truth = with_truth(name, frames=60, side=256, count=count, seed=seed)
        found = track(video, model)
        scores.append(mask_metrics(found.label_frames(), truth.label_frames()))
        verdicts += right_parents(found, truth)
    means = {key: float(np.mean([row[key] for row in scores])) for key in ("segmentation_f", "tracking_f")}
    return means | {"right_parents": float(np.mean(verdicts))}


def right_parents(found: Tracks, truth: Tracks) -> list[bool]:
    """For each true child in view for five frames, whether the track that it mostly is has its parent.

    A found parent is the true cell that it lay on when the child's track began, or last before that.
    """
    ours, theirs = found.to_dataframe(), truth.to_dataframe()
    places = (np.c_[table.frame * 1e4, table.y, table.x] for table in (theirs, ours))
    distance, row = cKDTree(next(places)).query(next(places))
    ours["true"] = np.where(
        distance < np.sqrt(theirs.area.to_numpy()[row]) / 2, theirs.particle.to_numpy()[row], 0
    )
    verdicts = []
    for child, rows in theirs[theirs.parent > 0].groupby("particle"):
        if len(rows) >= _IN_VIEW:
            own = ours[ours.particle.isin(ours.particle[ours.true == child].mode()[:1])]
            parent = ours[ours.particle.isin(own.parent) & (ours.frame <= own.frame.min())]
            verdicts.append(parent.true.tail(1).tolist() == [rows.parent.iloc[0]])
    return verdicts


def _headline(found: Any, truth: Any) -> dict[str, float]:
    scores = gated_metrics(found, truth)
    return {name: scores[name] for name in ("detection_f1", "error", "link_f1")}


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Clips one after another, sharing no frame and no id."""
    return pd.concat(
        t.assign(frame=t.frame + 10 * n, particle=t.particle + 1000 * n) for n, t in enumerate(tables)
    )
