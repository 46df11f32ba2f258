"""Imports DeepTrack without its warnings about back ends that we don't use."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "TensorFlow is detected|(PyTorch|Deeplay|OpenCV).* is not installed")
    import deeptrack as dt

__all__ = ["dt"]
