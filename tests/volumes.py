"""Spots and nuclei in 3D with a known truth, and a classical detector for them."""

import numpy as np
import tifffile
from scipy import ndimage

from deeptrack_e2e import Detections, DetectorSettings


def draw_spots(paths, shape=(12, 48, 64), widths=(0.9, 1.5, 1.5)):
    """A video (T, Z, H, W) of Gaussian spots at positions (T, n, 3)."""
    video = np.random.default_rng(0).normal(100, 1, (len(paths), *shape))
    for volume, places in zip(video, paths, strict=True):
        profiles = [
            np.exp(-0.5 * ((np.arange(side) - at[:, None]) / width) ** 2)
            for side, at, width in zip(shape, np.transpose(places), widths, strict=True)
        ]
        volume += 400 * np.einsum("nz,ny,nx->zyx", *profiles)
    return video.round().astype("uint16")


def save_volumes(path, video, pixel=0.2, depth=0.6, interval=2.0, **options):
    metadata = {"axes": "TZYX"[-video.ndim :], "unit": "um", "spacing": depth, "finterval": interval}
    tifffile.imwrite(path, video, imagej=True, resolution=(1 / pixel,) * 2, metadata=metadata, **options)
    return path


class Centroids:
    def fit(self, video):
        return DetectorSettings(diameter=5)

    def detect(self, frames, settings):
        pieces = []
        for index, volume in frames:
            light = np.asarray(volume) - 110.0
            labels, count = ndimage.label(light > 0)
            pieces.append(
                Detections.in_frame(index, ndimage.center_of_mass(light, labels, range(1, count + 1)))
            )
        return Detections.concatenate(pieces)


VOXEL = {"pixel_size": 0.5, "voxel_depth": 1.0}


def balls(cells, shape=(21, 64, 64), depth=2):
    """Labels from 1 for (z in slices, y, x, radius in pixels)."""
    labels, (z, y, x) = np.zeros(shape, "uint16"), np.indices(shape)
    for label, (*centre, radius) in enumerate(cells, 1):
        labels[((z - centre[0]) * depth) ** 2 + (y - centre[1]) ** 2 + (x - centre[2]) ** 2 < radius**2] = (
            label
        )
    return labels


def dividing():
    """In frame 4, cell 1 has become 4 and 5, which lie over each other. So do 2 and 3."""
    frames = []
    for t in range(8):
        family = [(10, 20, 20 + t, 8 * (t < 4)), *((z, 20, 20 + t, 6.35 * (t >= 4)) for z in (6, 14))]
        frames.append(balls([family[0], (5, 44, 40 - t, 7), (15, 44, 33 + t, 7), *family[1:]]))
    return np.stack(frames)
