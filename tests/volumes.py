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
