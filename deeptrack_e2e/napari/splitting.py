"""Parts a mask that covers two cells."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from deeptrack_e2e.errors import InputError


def part_at(mask: np.ndarray, point: tuple[int, int]) -> np.ndarray:
    """The piece of a mask under a point or, if it is in one piece, that side of its waist."""
    if not mask[point]:
        raise InputError("click on the part of the mask that is another cell")
    pieces, count = ndimage.label(mask, np.ones((3, 3)))
    if count > 1:
        return pieces == pieces[point]
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = np.ogrid[: mask.shape[0], : mask.shape[1]]
    seeds = np.zeros(mask.shape, int)
    # The other cell's middle is deep in the mask, and far from the click.
    seeds.flat[np.argmax(depth * np.hypot(y - point[0], x - point[1]))] = 2
    seeds[point] = 1
    part = watershed(-depth, seeds, mask=mask, connectivity=2) == 1
    if part.sum() == mask.sum():
        raise InputError("this mask is too small to split")
    return part
