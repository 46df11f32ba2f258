"""The mean of each frame's neighbours in time, moved along the optical flow that they share with it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.normalisation import reduce

# A frame weighs this share of the next nearer one.
_FADING = 0.6
_LEAST_SIDE = 16


def contexts(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each of two or more normalised frames, the weighted mean of the others."""
    pictures, shape = [_picture(frame) for frame in frames], frames[0].shape
    flows = [_flow(*pair) for pair in pairwise(pictures)]
    later = _faded_sums(frames[::-1], (_doubled(flow, shape) for flow in flows[::-1]))[::-1]
    earlier = _faded_sums(frames, (_doubled(-_moved(flow, -flow), shape) for flow in flows))
    return [(one + other) / (a + b) for (one, a), (other, b) in zip(earlier, later, strict=True)]


def _picture(frame: np.ndarray) -> np.ndarray:
    """Eight bits in which dim objects count as much as bright ones, and noise little.

    The flow is smooth, so half the resolution finds it.
    """
    return cv2.convertScaleAbs(reduce(np.tanh(cv2.GaussianBlur(frame, (5, 5), 0.9) * 0.8), 2), None, 100, 128)


def _flow(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where each pixel of one picture is in the other, over windows too wide to follow noise."""
    if min(one.shape) < _LEAST_SIDE:
        return np.zeros((*one.shape, 2), "float32")
    return cv2.calcOpticalFlowFarneback(one, other, np.empty(0), 0.5, 2, 15, 3, 5, 0.6, 0)


def _doubled(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(2 * flow, None, fx=2, fy=2)[: shape[0], : shape[1]]


def _moved(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, how, borderMode=cv2.BORDER_REPLICATE)


def _faded_sums(frames: Sequence[np.ndarray], flows: Iterable[np.ndarray]) -> list[tuple[np.ndarray, float]]:
    """For each frame, the sum of those before it and of their weights. `flows` lead from each to the last."""
    sums = [(np.zeros_like(frames[0]), 0.0)]
    for frame, flow in zip(frames, flows, strict=False):
        total, weight = sums[-1]
        sums.append((_moved(frame + _FADING * total, flow), 1 + _FADING * weight))
    return sums
