"""The Keras layers that the models are made of.

Objects travel between layers as flat lists with one row each, beside the index of their frame, so
that work grows with the number of objects and no layer needs an upper limit. `message_passing` needs
spektral, an extra, so it is imported by its own name.
"""

from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.decoders import Aggregation, ObjectDecoder, SceneDecoder
from deeptrack_e2e.layers.encoder import GridEncoder, Screen
from deeptrack_e2e.layers.folding import FoldTime, UnfoldTime
from deeptrack_e2e.layers.graph_encoder import GraphEncoder
from deeptrack_e2e.layers.links import LinkHead, TimeBlocks
from deeptrack_e2e.layers.local import Follow, MarkedObject
from deeptrack_e2e.layers.readout import CellReadout, GlimpseReadout
from deeptrack_e2e.layers.sampling import Sampling
from deeptrack_e2e.layers.segmenter import Segmenter
from deeptrack_e2e.layers.selection import TopKL
from deeptrack_e2e.layers.supernodes import SupernodeAttention, SupernodeHeads
from deeptrack_e2e.layers.toroidal import Toroidal, to_toroidal

__all__ = [
    "Aggregation",
    "CellReadout",
    "FoldTime",
    "Follow",
    "GlimpseReadout",
    "GraphEncoder",
    "GridEncoder",
    "LinkHead",
    "MarkedObject",
    "ObjectDecoder",
    "Sampling",
    "SceneDecoder",
    "Screen",
    "Segmenter",
    "SupernodeAttention",
    "SupernodeHeads",
    "TimeAttention",
    "TimeBlocks",
    "TopKL",
    "Toroidal",
    "UnfoldTime",
    "to_toroidal",
]
