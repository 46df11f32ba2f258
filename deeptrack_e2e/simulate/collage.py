"""Crowds that are made by laying the cells of one real image over another."""

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.rescaling import depths
from deeptrack_e2e.simulate.microscope import blurred

type Annotated = tuple[np.ndarray, np.ndarray]


def overlaid(rng: np.random.Generator, base: Annotated, donor: Annotated, diameter: float) -> Annotated:
    """`base` with those of the donor's cells that hide little of its own. Both have the same shape."""
    (image, labels), (light, theirs) = base, donor
    ground, contrast = _levels(image, labels)
    their_ground, their_contrast = _levels(light, theirs)
    shared = (labels > 0) & (theirs > 0)
    hidden, hiding = (_share(ids, shared) for ids in (labels, theirs))
    allowed = rng.uniform(0.12, 0.4)
    refused = np.isin(theirs, theirs[hidden[labels] > allowed]) | (hiding[theirs] > allowed)
    theirs = theirs * ~refused
    # With their halos, but with nothing of the cells that stay behind.
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(diameter / 10) * 2 + 1,) * 2)
    taken = cv2.dilate((theirs > 0).view("uint8"), reach) * ~(refused & (donor[1] > 0))
    added = (light - their_ground) * blurred(taken, diameter / 25) * (contrast / their_contrast)
    added *= np.exp(rng.normal(-0.25, 0.45))
    # Where two cells overlap, their light is less than the sum.
    both = np.minimum(np.abs(added), np.abs(image - ground)) * (np.sign(added) == np.sign(image - ground))
    image = image + added - np.sign(added) * both * rng.uniform(0.3, 1)
    return image.astype("float32"), np.where(depths(theirs) > depths(labels), theirs + labels.max(), labels)


def _levels(image: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    ground = float(np.median(image[labels == 0])) if (labels == 0).any() else 0.0
    return ground, float(np.abs(image[labels > 0] - ground).mean()) + 1e-6 if labels.any() else 1.0


def _share(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel(), pixels.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)
