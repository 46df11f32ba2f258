"""Between NumPy's columns and Arrow's."""

import numpy as np
import pyarrow as pa


def to_arrow(values: np.ndarray) -> pa.Array:
    """A column, with null for NaN. Numbers go by their buffers, because `pa.array` imports pandas."""
    if values.dtype.kind not in "buif":
        try:
            return pa.array(values, from_pandas=True)
        except pa.ArrowException, OverflowError:  # Mixed kinds of value.
            return pa.array([None if value is None else str(value) for value in values])
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    known = _bits(~np.isnan(values)) if values.dtype.kind == "f" else None
    content = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [known, content])


def from_arrow(column: pa.ChunkedArray) -> np.ndarray:
    """A column that can be written to. Whole numbers with blanks between them stay whole."""
    if column.null_count and pa.types.is_integer(column.type):
        return np.array(column.to_pylist(), object)
    return np.require(column.to_numpy(), requirements="W")


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
