"""Weighs the cues. `benchmarks/lineage_weights.py` fits the weights to simulated masks."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name("weights.npz")


@cache
def fitted_layers() -> list[np.ndarray]:
    """Each layer's matrix, whose last row is its bias."""
    with np.load(WEIGHTS) as stored:
        return list(stored.values())


def activations(cues: np.ndarray, layers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The input of each layer of a perceptron, and last the log odds against an end and a start, (n, 1)."""
    values = [cues]
    for number, layer in enumerate(layers, 1):
        output = values[-1] @ layer[:-1] + layer[-1]
        values.append(np.maximum(output, 0) if number < len(layers) else output)
    return values
