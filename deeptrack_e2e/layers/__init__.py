"""The Keras layers that the models share, and the public names of those in each model's folder.

Objects travel between layers as flat lists with one row each, beside the index of their frame, so
that work grows with the number of objects and no layer needs an upper limit.
"""

import pkgutil
from typing import Any

from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.toroidal import Toroidal, to_toroidal

__all__ = ["TimeAttention", "Toroidal", "to_toroidal"]
# For users alone, and found on first use, since the models are built on this package.
_PUBLIC = {
    "mvae.encoder": ("GridEncoder", "Screen"),
    "mvae.finder": ("PyramidFinder",),
    "mvae.pyramid": ("PyramidEncoder", "Peaks"),
    "mvae.context_readout": ("ContextReadout",),
    "mvae.selection": ("TopKL",),
    "mvae.readout": ("GlimpseReadout",),
    "mvae.sampling": ("Sampling",),
    "mvae.decoders": ("ObjectDecoder", "Aggregation", "SceneDecoder"),
    "gnn.encoder": ("GraphEncoder",),
    "gnn.message_passing": ("EdgeGatedConvolution",),
    "gnn.supernodes": ("SupernodeAttention", "SupernodeHeads"),
    "gnn.links": ("TimeBlocks", "LinkHead"),
}


def __getattr__(name: str) -> Any:
    for module, names in _PUBLIC.items():
        if name in names:
            return pkgutil.resolve_name(f"deeptrack_e2e.models.{module}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
