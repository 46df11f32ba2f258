"""The Keras layers that the models are made of.

Objects travel between layers as flat lists with one row each, beside the index of their frame, so
that work grows with the number of objects and no layer needs an upper limit.
"""

from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.decoders import Aggregation, ObjectDecoder, SceneDecoder
from deeptrack_e2e.layers.encoder import GridEncoder
from deeptrack_e2e.layers.folding import FoldTime, UnfoldTime
from deeptrack_e2e.layers.local import Follow, MarkedObject
from deeptrack_e2e.layers.readout import CellReadout, GlimpseReadout
from deeptrack_e2e.layers.sampling import Sampling
from deeptrack_e2e.layers.segmenter import Segmenter
from deeptrack_e2e.layers.selection import TopKL

__all__ = [
    "Aggregation",
    "CellReadout",
    "FoldTime",
    "Follow",
    "GlimpseReadout",
    "GridEncoder",
    "MarkedObject",
    "ObjectDecoder",
    "Sampling",
    "SceneDecoder",
    "Segmenter",
    "TimeAttention",
    "TopKL",
    "UnfoldTime",
]
