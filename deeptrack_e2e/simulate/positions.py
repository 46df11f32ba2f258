"""The positions of the scatterers in a DeepTrack pipeline."""

from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.simulate._deeptrack import dt

_FIELD = dt.optical.scatterers.ScatteredField
_SUPPLY = "let it resolve to (frames, positions), with each frame's (y, x) as an array (n, 2)"


def positioned(pipeline: dt.Feature) -> dt.Feature:
    """A sequence of images of scatterers, as one that resolves to (frames, positions)."""
    parts = [node for node in pipeline.recurse_dependencies() if isinstance(node, dt.Feature)]
    microscopes, sequences = (
        [p for p in parts if isinstance(p, kind)] for kind in (dt.Microscope, dt.Sequence)
    )
    if len(microscopes) != 1 or sequences != [pipeline]:
        raise InputError(
            f"positions are read from dt.Sequence(optics(scatterers) >> ...); for another pipeline, {_SUPPLY}"
        )
    for part in parts:
        if isinstance(part, dt.Augmentation | dt.Pool | dt.Resize):
            raise InputError(f"{type(part).__name__} moves the pipeline's objects, so {_SUPPLY}")
    # DeepTrack has no public names for a microscope's two parts.
    sample, optics = microscopes[0]._sample, microscopes[0]._objective
    if np.any(np.not_equal(optics.upscale(), 1)):
        raise InputError("in a sequence, DeepTrack enlarges each frame by `upscale` again; leave that out")
    positions = sample >> _Positions(region=optics.output_region)
    return dt.Sequence(pipeline.feature & positions, sequence_length=pipeline.sequence_length)


class _Positions(dt.Feature):
    """The pixels at which a list of scatterers is imaged, as one array."""

    __distributed__ = False

    def get(self, scatterers: list, region: Any, **_: object) -> np.ndarray:
        # DeepTrack places a volume within the output region, and a scattered field without regard to it.
        positions = [
            np.subtract(one.get_property("position")[:2], 0 if isinstance(one, _FIELD) else region[:2])
            for one in scatterers
        ]
        return np.reshape(positions, (-1, 2))
