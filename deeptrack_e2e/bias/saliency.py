"""Which pixels a model's certainty of an object rests on, and how that changes as the object moves."""

from itertools import pairwise, product

import numpy as np
from scipy.special import logit

from deeptrack_e2e.bias.views import View, Views
from deeptrack_e2e.runtime.parallel import on_threads

SHIFTS = 7
_BLOCKS, _OBJECTS = 3, 3
_SUREST = 1e-6
# In log odds. Maps of smaller changes than this are noise, and their differences count for little.
_SLIGHT = 1.0


def saliency_differences(views: Views) -> np.ndarray:
    """(SHIFTS, SHIFTS): the mean difference from the centre's saliency, for objects moved from edge to edge.

    Saliency is the fall in an object's log odds when one of 3 x 3 blocks over it is blanked, so it needs no
    gradient and serves every model. Two maps differ by the sum of their differences over that of their sizes.
    Objects stay whole, and shifts for which the video has no room are NaN.
    """
    reach = views.side / 2 - views.diameter
    shifts = list(product(np.linspace(-reach, reach, SHIFTS), repeat=2))
    from_middle = np.abs(views.objects[:, 1:] - np.divide(views.shape, 2)).max(axis=1)
    jobs = product(views.objects[np.argsort(from_middle)[:_OBJECTS]], shifts)
    maps = np.reshape(
        list(on_threads(lambda job: _saliency(views, *job), jobs)), (-1, len(shifts), _BLOCKS**2)
    )
    centre = maps[:, len(shifts) // 2, None]
    difference = np.abs(maps - centre).sum(axis=-1) / (np.abs(maps) + np.abs(centre) + _SLIGHT).sum(axis=-1)
    return np.ma.masked_invalid(difference).mean(axis=0).filled(np.nan).reshape(SHIFTS, SHIFTS)


def _saliency(views: Views, target: np.ndarray, shift: tuple[float, float]) -> np.ndarray:
    corner = np.rint(target[1:] - views.side / 2 - shift).astype(int)
    if (corner < 0).any() or (corner + views.side > views.shape).any():
        return np.full(_BLOCKS**2, np.nan)
    place = target[1:] - corner
    edges = np.rint(np.rint(place)[:, None] + 0.5 + np.linspace(-0.6, 0.6, _BLOCKS + 1) * views.diameter)
    rows, columns = ([slice(int(a), int(b)) for a, b in pairwise(e)] for e in edges)
    boxes = [(slice(0), slice(0)), *product(rows, columns)]
    found = views.find([_blanked(views.cut(int(target[0]), corner), box) for box in boxes])
    near, score = np.linalg.norm(found.position - place, axis=1) < views.diameter, np.zeros(len(boxes))
    np.maximum.at(score, found.frame[near], found.score[near])
    odds = logit(np.clip(score, 0.05, 1 - _SUREST))
    return odds[0] - odds[1:]


def _blanked(view: View, box: tuple[slice, slice]) -> View:
    for part in view:
        part[(..., *box)] = np.nanmedian(part, axis=(-2, -1), keepdims=True)
    return view
