"""Pixels without data: NaN, or the zeros that a mask or a registration has left."""

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.normalisation import noise_level, reduce

# In units of the noise. Real zeros, of few photons or a subtracted background, have values just above them.
_GAP = 3.0
# What is left must be a specimen, in parts at least this wide, and not objects on a black ground.
_WIDE = np.ones((25, 25), "uint8")
_BLOCK = 4


def is_masked(frame: np.ndarray) -> bool:
    """Whether a frame's zeros are where a specimen was cut off."""
    kept = frame > 0
    if kept.all() or (frame < 0).any():
        return False
    # A mask or a margin reaches across much of the frame, and a black object doesn't.
    boxes = cv2.connectedComponentsWithStats((~kept).view("uint8"))[2][1:]
    if (2 * boxes[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]] < frame.shape).all():
        return False
    inner = cv2.erode(kept.view("uint8"), _WIDE)
    if cv2.dilate(inner, _WIDE).sum() <= 0.7 * kept.sum():
        return False
    noise = noise_level([np.where(kept, frame, np.median(frame[kept])).astype("float32")])
    spread = np.subtract(*np.quantile(frame[kept], (0.6, 0.4)).astype(float))
    return bool(spread > 0 and np.quantile(frame[kept], 0.02) > _GAP * noise)


def filled(frame: np.ndarray, masked: bool = False) -> np.ndarray:
    """A frame or a volume as float32, whose holes go on smoothly from their rims."""
    image = np.asarray(frame, "float32")
    if frame.dtype.kind != "f" and not masked:
        return image
    if image.ndim > 2:
        return np.array([filled(plane, masked) for plane in image])
    valid = np.isfinite(image) & (image != 0) if masked else np.isfinite(image)
    if valid.all() or not valid.any():
        return image if valid.all() else np.zeros_like(image)
    sums, weights = (reduce(each.astype("float32"), _BLOCK) for each in (np.where(valid, image, 0), valid))
    mean = np.full_like(sums, sums.sum() / weights.sum())
    for width in (8, 2):
        near, weight = (cv2.GaussianBlur(each, (0, 0), width) for each in (sums, weights))
        mean = (near + 0.003 * mean) / (weight + 0.003)
    smooth = cv2.resize(mean, None, fx=_BLOCK, fy=_BLOCK, interpolation=cv2.INTER_LINEAR)
    return np.where(valid, image, smooth[: image.shape[0], : image.shape[1]])
