"""Finds the size of a video's particles, by trying the default model at several scales."""

from collections.abc import Sequence

import numpy as np

from deeptrack_e2e.detection.particles.candidates import Found, detect_in
from deeptrack_e2e.preprocessing.normalisation import flatten, in_noise_units, noise_level
from deeptrack_e2e.runtime.network import zoo_network
from deeptrack_e2e.runtime.parallel import on_threads

# A model's size is a radius of gyration: the standard deviation, for a Gaussian spot.
DIAMETERS_A_SIZE = 3.0
SMALLEST_SIDE = 12
REDUCTIONS = (1, 2, 4, 8, 16)
_CONFIDENT = 0.8


def detect_at_scales(frames: Sequence[np.ndarray], reductions: Sequence[int] = REDUCTIONS) -> Found:
    """The sure objects at each scale: `reduction, frame, position, diameter, contrast` and `polarity`."""
    detect, numbers = zoo_network().graphs["detect"], np.arange(len(frames))

    def look(job: tuple[np.ndarray, int]) -> Found:
        chosen, factor = job
        flat = [flatten(frames[number], factor) for number in chosen]
        noise = noise_level(flat)
        found = detect_in([in_noise_units(frame, noise) for frame in flat], detect)
        sure = found["count"][:, 1] > _CONFIDENT
        return {
            "reduction": np.full(sure.sum(), factor),
            "frame": chosen[found["frame"][sure].astype(int)],
            "position": (found["position"][sure, 0] + 0.5) * factor - 0.5,
            "diameter": found["size"][sure, 0].astype(float) * factor * DIAMETERS_A_SIZE,
            "contrast": found["contrast"][sure, 0].astype(float) * noise,
            "polarity": found["polarity"][sure, 0],
        }

    # Most of the work is at full size, so that is shared out.
    jobs = [(half, 1) for half in (numbers[::2], numbers[1::2]) if len(half)]
    jobs += [(numbers, factor) for factor in reductions[1:] if min(frames[0].shape) >= SMALLEST_SIDE * factor]
    pieces = list(on_threads(look, jobs))
    return {name: np.concatenate([seen[name] for seen in pieces]) for name in pieces[0]}


def typical_diameter(seen: Found) -> float | None:
    """That of the objects that stand out most, if there are any."""
    if not len(seen["diameter"]):
        return None
    # Capped, so that one bead outvotes some dirt and one bright clump does not outvote many spots.
    weight = np.minimum(seen["contrast"] / np.median(seen["contrast"]), 4) ** 2
    return float(np.quantile(seen["diameter"], 0.5, weights=weight, method="inverted_cdf"))


def covered_area(seen: Found) -> float:
    """The pixels that the objects cover, at the scale where that is most."""
    return float(np.bincount(seen["reduction"], np.pi / 4 * seen["diameter"] ** 2).max(initial=0))
