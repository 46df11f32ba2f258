"""Parts a mask that covers two cells."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from deeptrack_e2e.errors import InputError


def part_at(mask: np.ndarray, point: tuple[int, ...], voxel: tuple[float, ...] = (1.0, 1.0)) -> np.ndarray:
    """The piece of a mask under a point or, if it is in one piece, that side of its waist."""
    if not mask[point]:
        raise InputError("click on the part of the mask that is another cell")
    box, part = ndimage.find_objects(mask.view(np.uint8))[0], np.zeros(mask.shape, bool)
    within = tuple(at - side.start for at, side in zip(point, box, strict=True))
    part[box] = _part(mask[box], within, voxel[-mask.ndim :])
    return part


def _part(mask: np.ndarray, point: tuple[int, ...], voxel: tuple[float, ...]) -> np.ndarray:
    pieces, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    if count > 1:
        return pieces == pieces[point]
    depth = ndimage.distance_transform_edt(np.pad(mask, 1), voxel)[(slice(1, -1),) * mask.ndim]
    away = np.linalg.norm((np.moveaxis(np.indices(mask.shape), 0, -1) - point) * voxel, axis=-1)
    seeds = np.zeros(mask.shape, int)
    # The other cell's middle is deep in the mask, and far from the click.
    seeds.flat[np.argmax(depth * away)] = 2
    seeds[point] = 1
    part = watershed(-depth, seeds, mask=mask, connectivity=2) == 1
    if part.sum() == mask.sum():
        raise InputError("this mask is too small to split")
    return part
