"""The Keras layers that the models share. Each model's own are in its folder.

Objects travel between layers as flat lists with one row each, beside the index of their frame, so
that work grows with the number of objects and no layer needs an upper limit.
"""

from deeptrack_e2e.layers.attention import TimeAttention
from deeptrack_e2e.layers.toroidal import Toroidal, to_toroidal

__all__ = ["TimeAttention", "Toroidal", "to_toroidal"]
