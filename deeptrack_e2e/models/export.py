"""A tracker's detection graph as ONNX, which starts in a fraction of TensorFlow's time."""

import json

import tf2onnx

from deeptrack_e2e._tensorflow import tf
from deeptrack_e2e.inference.detector import METADATA_KEY
from deeptrack_e2e.models.base import FRAMES, Tracker


def to_onnx(model: Tracker) -> bytes:
    """Export `model.detect`, with the sizes that the model is for."""
    detect = tf.function(model.detect, autograph=False)
    graph, _ = tf2onnx.convert.from_function(detect, [FRAMES], opset=17)
    card = {"reduction": model.reduction, "diameter_range": model.diameter_range}
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(card))
    return graph.SerializeToString()
