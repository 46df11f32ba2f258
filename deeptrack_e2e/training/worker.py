"""Resolves a DeepTrack pipeline in another process, where it has NumPy's global random state to itself."""

import io
import pickle
import random
import signal
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from deeptrack_e2e.simulate._deeptrack import dt

_SINGLETONS = ("units", "xp", "config")
_make_sample: Callable[[], Any]


class _PipelinePickler(cloudpickle.Pickler):
    """DeepTrack's features hold weak sets, its global objects, and quantities of its own unit registry."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, weakref.WeakSet):
            return weakref.WeakSet, (), list(value), None, None, weakref.WeakSet.update
        if isinstance(value, dt.units.Quantity):
            return _quantity, (value.magnitude, str(value.units))
        if isinstance(value, dt.units.Unit):
            return _unit, (str(value),)
        for name in _SINGLETONS:
            if value is getattr(dt, name):
                return getattr, (dt, name)
        return super().reducer_override(value)


def _quantity(magnitude: Any, unit: str) -> Any:
    return dt.units.Quantity(magnitude, unit)


def _unit(name: str) -> Any:
    return dt.units.Unit(name)


def pack(make_sample: Callable[[], Any]) -> bytes:
    """Serialise a function and the pipeline that it closes over, for `start`."""
    buffer = io.BytesIO()
    _PipelinePickler(buffer).dump(make_sample)
    return buffer.getvalue()


def start(packed: bytes) -> None:
    """Prepare this process. Ctrl-C is left to the parent, which saves its work first."""
    global _make_sample
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _make_sample = pickle.loads(packed)


def make_samples(seeds: Sequence[int]) -> list[Any]:
    """One sample for each seed."""
    samples = []
    for seed in seeds:
        np.random.seed(seed)
        random.seed(seed)
        samples.append(_make_sample())
    return samples
