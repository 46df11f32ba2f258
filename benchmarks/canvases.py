"""Objects on photographs, at chosen distances from the centre.

The digits are the UCI optical digits (Alpaydin and Kaynak) in scikit-learn, and the photographs are
scikit-image's. Training and testing share no digit and no cell.
"""

from functools import cache

import cv2
import numpy as np
from skimage import color, data, measure
from sklearn.datasets import load_digits

from deeptrack_e2e.simulate import MovingShapes, RandomShift

SIDE = 32
_PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")
Sprite = tuple[np.ndarray, int]


@cache
def photographs() -> list[np.ndarray]:
    images = (getattr(data, name)() for name in _PHOTOGRAPHS)
    grey = (color.rgb2gray(image) if image.ndim == 3 else image / 255 for image in images)
    return [cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for image in grey]


@cache
def digits(testing: bool) -> list[Sprite]:
    """Each digit's opacity, and its label from 1."""
    known = load_digits()
    pairs = enumerate(zip(known.images, known.target, strict=True))
    return [(image / 16, n + 1) for index, (image, n) in pairs if (index % 7 == 0) == testing]


@cache
def cells(testing: bool) -> list[Sprite]:
    """Translucent amoeboids, each with the label 1."""
    masks = MovingShapes(40, 256, 12, diameter=12, step=3, seed=int(testing)).resolve()[1]
    regions = (region for frame in masks for region in measure.regionprops(frame))
    return [(0.6 * region.image, 1) for region in regions if region.area > 80]


def canvases(
    sprites: list[Sprite],
    count: int,
    band: tuple[float, float],
    rng: np.random.Generator,
    shifted: bool = False,
    light: float = 1.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Images (count, SIDE, SIDE, 1) of one whole object each, their masks, and their labels.

    `band` bounds the larger of the object's two offsets from the centre. At 1 it touches the edge.
    `light` is the photograph's white, where a digit's is 1.
    """
    images, masks, labels = (
        np.empty((count, SIDE, SIDE), "float32"),
        np.zeros((count, SIDE, SIDE), "int32"),
        [],
    )
    shift = RandomShift(most=0.4)
    for image, mask in zip(images, masks, strict=True):
        photograph = photographs()[rng.integers(len(_PHOTOGRAPHS))]
        opacity, label = sprites[rng.integers(len(sprites))]
        top, left = rng.integers(np.subtract(photograph.shape, SIDE))
        image[:] = light * photograph[top : top + SIDE, left : left + SIDE]
        direction = rng.uniform(-1, 1, 2)
        offset = direction / np.abs(direction).max() * np.sqrt(rng.uniform(*np.square(band)))
        top, left = np.rint((offset + 1) / 2 * np.subtract(SIDE, opacity.shape)).astype(int)
        box = slice(top, top + opacity.shape[0]), slice(left, left + opacity.shape[1])
        image[box] += opacity * (1 - image[box])
        mask[box] = label * (opacity > 0.3)
        if shifted:
            image[:], mask[:] = shift.update()([image.copy(), mask.copy()])
        labels.append(label)
    return 4 * images[..., None] - 1.5, masks, np.array(labels)
