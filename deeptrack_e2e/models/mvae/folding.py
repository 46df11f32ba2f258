"""Between clips and plain batches of frames."""

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.layers.blocks import Tensor, ops, register


@register
class FoldTime(keras.layers.Layer):
    """Clips (B, T, H, W, 1) to frames (B T, H, W, 1), with each frame's clip and time, both (B T,)."""

    def call(self, clips: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count, length, *sides, _ = ops.shape(clips)
        frame = ops.arange(count * length, dtype="int32")
        return ops.reshape(clips, (-1, *sides, 1)), frame // length, frame % length


@register
class UnfoldTime(keras.layers.Layer):
    """Frames (B T, H, W, 1) to the shape of the clips (B, T, H, W, 1) that they came from."""

    def call(self, frames: Tensor, clips: Tensor) -> Tensor:
        return ops.reshape(frames, ops.shape(clips))
