"""Random shifts, which bring objects to every part of the frame (Szabó's dissertation, 2b)."""

from typing import Any

import numpy as np
from scipy import ndimage

from deeptrack_e2e.simulate._deeptrack import dt

_MOST_CHANNELS = 4


class RandomShift(dt.Feature):
    """Moves an image or a clip by whole pixels, and its labels with it.

    Input: frames (H, W[, C]) or (T, H, W[, C]), alone or followed by labels, as `image & label` and
        `dt.Sequence(image & label)` give them. Labels with the frames' H and W are masks, and those whose
        last axis is (y, x) are positions. Others, such as a class, stay as they are.
    Output: the same, as arrays. All frames of a clip move alike.

    Args:
        most: The largest shift along each axis, as a share of the frame's side.
        wrap: Whether what leaves at one edge enters at the other. Otherwise masks are filled with 0,
            frames with their median, and positions that leave become NaN.
    """

    __distributed__ = False

    def __init__(self, most: float = 0.5, wrap: bool = False):
        super().__init__(most=most, wrap=wrap, share=lambda most: np.random.uniform(-most, most, 2))

    def get(self, inputs: list[Any], share: np.ndarray, wrap: bool, **_: Any) -> list[Any]:
        parts = list(inputs[0]) if isinstance(inputs[0], tuple) else inputs
        frames = np.asarray(parts[0])
        first = int(frames.ndim == 4 or (frames.ndim == 3 and frames.shape[-1] > _MOST_CHANNELS))
        shape = frames.shape[first : first + 2]
        shift = np.rint(share * shape).astype(int)

        def moved(part: Any) -> Any:
            values = np.asarray(part)
            if values.shape[first : first + 2] == shape:
                steps = [0] * first + [*shift] + [0] * (values.ndim - first - 2)
                mode, fill = "grid-wrap" if wrap else "constant", np.median(values) if values.min() else 0
                return ndimage.shift(values, steps, order=0, mode=mode, cval=fill)
            if values.shape[-1:] != (2,):
                return part
            places = (values + shift + 0.5) % shape - 0.5 if wrap else values + shift
            inside = ((places >= -0.5) & (places < np.subtract(shape, 0.5))).all(axis=-1, keepdims=True)
            return np.where(inside, places, np.nan)

        return [moved(part) for part in parts]
