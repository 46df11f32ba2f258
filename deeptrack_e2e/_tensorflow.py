"""Imports TensorFlow and Keras without their start-up chatter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2


@contextmanager
def _native_stderr_discarded() -> Iterator[None]:
    """TensorFlow's libraries write as they load, before they read their log level."""
    original = os.dup(_STDERR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(original, _STDERR)
        os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow leaves oneDNN off on some processors where it trains convolutions several times as fast.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

with _native_stderr_discarded():
    import keras
    import tensorflow as tf

__all__ = ["keras", "tf"]
