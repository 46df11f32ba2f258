"""From a frame of labels to its objects' masks, shapes and intensities."""

from collections.abc import Iterable

import numpy as np

from deeptrack_e2e.data.masks import Mask

SHAPE_COLUMNS = ("y", "x", "area", "major_axis", "minor_axis", "orientation")
_BACKGROUND_SAMPLES = 48


def in_region(region: np.ndarray | None, position: np.ndarray) -> np.ndarray:
    """Which positions (..., 2) lie in a boolean image. Without one, all do."""
    if region is None:
        return np.ones(position.shape[:-1], bool)
    pixel = np.clip(np.rint(np.nan_to_num(position)), 0, np.subtract(region.shape, 1)).astype(int)
    return region[pixel[..., 0], pixel[..., 1]]


def masks_in(labels: np.ndarray) -> list[Mask]:
    """The masks of labels 1 to n, all of which are present."""
    from scipy.ndimage import find_objects  # Tracking particles need not wait for it.

    boxes = enumerate(find_objects(labels), 1)
    return [Mask.at((side.start for side in box), labels[box] == label) for label, box in boxes]


def shape_columns(axes: int) -> tuple[str, ...]:
    """What `shape_of` gives for masks with so many axes."""
    return SHAPE_COLUMNS + ("z", "volume") * (axes == 3)


def shape_of(mask: Mask) -> tuple[float, ...]:
    """The values of `shape_columns`. The axes are those of the ellipse with the same second moments.

    In 3D, the area and the axes are of the outline that is seen from above.
    """
    import cv2

    if mask.pixels.ndim == 3:
        places = np.nonzero(mask.pixels)
        z, y, x = (start + along.mean() for start, along in zip(mask.corner, places, strict=True))
        return y, x, *shape_of(mask.from_above())[2:], z, len(places[0])
    moments = cv2.moments(mask.pixels.view("uint8"), binaryImage=True)
    area = moments["m00"]
    xx, yy, xy = (moments[name] / area for name in ("mu20", "mu02", "mu11"))
    mean, difference = (xx + yy) / 2, ((xx - yy) ** 2 / 4 + xy**2) ** 0.5
    axes = (round(4 * max(mean + sign * difference, 0) ** 0.5, 3) for sign in (1, -1))
    angle = round(float(np.arctan2(2 * xy, xx - yy)) / 2, 4)
    return mask.top + moments["m01"] / area, mask.left + moments["m10"] / area, area, *axes, angle


def measure(labels: np.ndarray) -> dict[str, np.ndarray]:
    """`described`, for labels 1 to n."""
    return described(masks_in(labels), labels.ndim)


def described(masks: Iterable[Mask], axes: int) -> dict[str, np.ndarray]:
    """The `shape_columns` of some masks, and each packed as `mask`."""
    names, rows = shape_columns(axes), [(shape_of(mask), mask.pack()) for mask in masks]
    columns = dict(zip(names, np.reshape([shape for shape, _ in rows], (-1, len(names))).T, strict=True))
    counts = {name: columns[name].astype(int) for name in ("area", "volume") if name in columns}
    return columns | counts | {"mask": np.array([packed for _, packed in rows], object)}


def intensity_columns(
    labels: np.ndarray, tracked: np.ndarray, channels: np.ndarray, centres: np.ndarray
) -> dict[str, np.ndarray]:
    """`intensity` and `background` in the tracked frame and, if there are several, in each channel."""
    planes = np.concatenate([tracked[None], channels[: len(channels) * (len(channels) > 1)]])
    endings = ["", *(f"_{channel}" for channel in range(len(planes) - 1))]
    return {
        f"{name}{ending}": values.astype("float32")
        for ending, *both in zip(endings, *_intensities(labels, planes, centres), strict=True)
        for name, values in zip(("intensity", "background"), both, strict=True)
    }


def _intensities(
    labels: np.ndarray, planes: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of raw planes (C, H, W): each label's mean (C, n), and the median of the nearest free pixels (C, n)."""
    import cv2
    from scipy.spatial import cKDTree

    inside = labels > 0
    index = labels[inside] - 1
    area = np.maximum(np.bincount(index, minlength=len(centres)), 1)
    means = np.array([np.bincount(index, plane[inside], len(centres)) / area for plane in planes])
    # Clear of halos and of light that spills over the outlines.
    spacing = max(2, round(np.sqrt(np.median(area)) / 5)) if len(area) else 2
    busy = cv2.dilate(inside.view("uint8"), np.ones((2 * spacing + 1,) * 2, "uint8"))
    free = np.argwhere(busy[::spacing, ::spacing] == 0) * spacing
    free = free if len(free) >= _BACKGROUND_SAMPLES else np.argwhere(~inside)
    if not len(free) or not len(centres):
        return means, np.full_like(means, np.nan)
    tree = cKDTree(free, balanced_tree=False)
    near = free[tree.query(centres, range(1, min(_BACKGROUND_SAMPLES, len(free)) + 1))[1]]
    return means, np.median(planes[:, near[..., 0], near[..., 1]], axis=-1).astype(float)
