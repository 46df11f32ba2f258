"""A tracker's graphs as ONNX, which starts in a fraction of TensorFlow's time."""

import io
from functools import partial
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np

from deeptrack_e2e._tensorflow import keras, tf
from deeptrack_e2e.runtime.network import SPEC


def export(model: keras.Model) -> bytes:
    """An archive of the model's graphs and its spec."""
    import tf2onnx

    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr(ZipInfo(SPEC), model.spec().dumps())
        for name, (function, inputs) in model.graphs().items():
            graph, _ = tf2onnx.convert.from_function(
                tf.function(function, autograph=False),
                inputs,
                opset=17,
                custom_op_handlers=_HANDLERS,
            )
            archive.writestr(ZipInfo(f"{name}.onnx"), graph.SerializeToString())
    return content.getvalue()


def _doubling(graph: Any, node: Any, name: str, _: Any) -> None:
    """With a constant factor, ONNX Runtime resizes in the layout that it convolves in, and copies nothing."""
    factors = graph.make_const(f"{name}/factors", np.array([1, 1, 2, 2], "float32"))
    planes = graph.make_node("Transpose", node.input[:1], {"perm": [0, 3, 1, 2]})
    how = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    doubled = graph.make_node("Resize", [planes.output[0], "", factors.output[0]], how)
    graph.remove_node(name)
    graph.make_node("Transpose", doubled.output, {"perm": [0, 2, 3, 1]}, name=name, outputs=node.output)


def _segment_sum(graph: Any, node: Any, name: str, _: Any) -> None:
    """Rows scattered onto zeros. tf2onnx's own version takes memory for segments times the longest one."""
    (values, owner, count), made = node.input, partial(_made, graph)
    first, second = (graph.make_const(f"{name}/{axis}", np.array([axis])).output[0] for axis in (0, 1))
    rows = made("Unsqueeze", made("Cast", count, to=_INT64), first)
    zeros = made("ConstantOfShape", made("Concat", rows, made("Shape", values, start=1), axis=0))
    indices = made("Unsqueeze", made("Cast", owner, to=_INT64), second)
    graph.remove_node(name)
    graph.make_node(
        "ScatterND", [zeros, indices, values], {"reduction": "add"}, name=name, outputs=node.output
    )


def _gather(graph: Any, node: Any, name: str, _: Any) -> None:
    """ONNX Runtime's Gather copies row by row, which for rows of one number is five times too slow."""
    (values, index, _), axis = node.input, int(node.inputs[2].get_tensor_value())
    assert not node.get_attr_value("batch_dims", 0)
    single = axis == 0 and (graph.get_shape(values) or [])[1:] == [1]
    shapes, dtypes = node.output_shapes, node.output_dtypes
    graph.remove_node(name)
    last = {"name": name, "outputs": node.output, "shapes": shapes, "dtypes": dtypes}
    if not single:
        graph.make_node("Gather", [values, index], {"axis": axis}, **last)
        return
    made, minus_one = partial(_made, graph), graph.make_const(f"{name}/last", np.array([-1])).output[0]
    taken = made("GatherElements", made("Reshape", values, minus_one), made("Reshape", index, minus_one))
    graph.make_node(
        "Unsqueeze", [made("Reshape", taken, made("Shape", index), allowzero=1), minus_one], **last
    )


def _made(graph: Any, kind: str, *inputs: str, **attributes: Any) -> str:
    return graph.make_node(kind, list(inputs), attributes).output[0]


_INT64 = 7  # ONNX's number for the type
_HANDLERS: dict[str, Any] = {
    "ResizeNearestNeighbor": (_doubling, []),
    "UnsortedSegmentSum": (_segment_sum, []),
    "GatherV2": (_gather, []),
}
