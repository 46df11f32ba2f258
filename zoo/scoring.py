"""The scores in the manifest, on simulations that no model trained on."""

from typing import Any

import numpy as np
import pandas as pd

from deeptrack_e2e.inference.tracking import track
from deeptrack_e2e.metrics import gated_metrics, thesis_metrics
from deeptrack_e2e.simulate import SpotVideo, mie_clips
from deeptrack_e2e.simulate.spots import tracks_of

SPOT_SCENES: dict[str, dict[str, Any]] = {
    "dim spots": {"contrast": 2.2, "width": 1.7},
    "dense spots": {"count": 300, "width": 1.3, "contrast": 12},
    "swimming spots": {"count": 100, "speed": 5, "step": 0.8},
    "blinking spots": {"count": 60, "blinking": 0.15},
    "mixed spots": {"count": 50, "step": 5, "variety": 0.3, "width": 2, "contrast": 6, "dark": 0.4},
    "large spots": {"count": 12, "width": 5, "variety": 0.05, "shape": (320, 320)},
}
_SEED = 2027


def on_spots(model: Any) -> dict[str, dict[str, float]]:
    """Detection F1, position error and link F1 on each of `SPOT_SCENES`."""
    scores = {}
    for name, settings in SPOT_SCENES.items():
        video, truth = SpotVideo(**settings, seed=_SEED).resolve()
        scores[name] = _headline(track(video, model), truth)
    return scores


def on_mie(model: Any, clips: int = 200) -> dict[str, dict[str, float]]:
    """The same on the thesis's clips, with the thesis's own measures and link F1 from attention alone."""
    scores = {}
    for radii in ("fixed", "random"):
        np.random.seed(_SEED)
        pipeline = mie_clips(radii, with_positions=True)
        videos, positions = zip(*(pipeline.update()() for _ in range(clips)), strict=True)
        truth = _joined([tracks_of(np.array(clip)).to_dataframe() for clip in positions])
        found, by_looks = (
            _joined([track(video, model, link_by=link_by).to_dataframe() for video in videos])
            for link_by in ("both", "attention")
        )
        thesis = thesis_metrics(found, truth)
        scores[f"Mie spheres of {radii} radius"] = _headline(found, truth) | {
            "attention_link_f1": gated_metrics(by_looks, truth)["link_f1"],
            **{name: thesis[name] for name in ("mae", "missed_rate", "false_rate")},
        }
    return scores


def _headline(found: Any, truth: Any) -> dict[str, float]:
    scores = gated_metrics(found, truth)
    return {name: scores[name] for name in ("detection_f1", "error", "link_f1")}


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Clips one after another, sharing no frame and no id."""
    return pd.concat(
        t.assign(frame=t.frame + 10 * n, particle=t.particle + 1000 * n) for n, t in enumerate(tables)
    )
