"""The mean of each frame's neighbours in time, moved along the optical flow that they share with it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

# A frame weighs this share of the next nearer one.
_FADING = 0.6
_LEAST_SIDE = 32


def contexts(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each of two or more normalised frames, the weighted mean of the others."""
    pictures = [_picture(frame) for frame in frames]
    flows = [_flow(*pair, frames[0].shape) for pair in pairwise(pictures)]
    later = _faded_sums(frames[::-1], flows[::-1])[::-1]
    earlier = _faded_sums(frames, [-_moved(flow, -flow) for flow in flows])
    return [(one + other) / (a + b) for (one, a), (other, b) in zip(earlier, later, strict=True)]


def _picture(frame: np.ndarray) -> np.ndarray:
    """Eight bits in which dim objects count as much as bright ones, and noise little."""
    return cv2.convertScaleAbs(np.tanh(cv2.GaussianBlur(frame, (0, 0), 0.9) * 0.8), None, 100, 128)


def _flow(one: np.ndarray, other: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where each pixel of one picture is in the other, over windows too wide to follow noise."""
    if min(shape) < _LEAST_SIDE:
        return np.zeros((*shape, 2), "float32")
    return cv2.calcOpticalFlowFarneback(one, other, np.empty(0), 0.5, 3, 21, 2, 5, 1.1, 0)


def _moved(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, how, borderMode=cv2.BORDER_REPLICATE)


def _faded_sums(frames: Sequence[np.ndarray], flows: Sequence[np.ndarray]) -> list[tuple[np.ndarray, float]]:
    """For each frame, the sum of those before it and of their weights. `flows` lead from each to the last."""
    sums = [(np.zeros_like(frames[0]), 0.0)]
    for frame, flow in zip(frames, flows, strict=False):
        total, weight = sums[-1]
        sums.append((_moved(frame + _FADING * total, flow), 1 + _FADING * weight))
    return sums
