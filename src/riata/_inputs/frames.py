"""Data frames of any library, read through narwhals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
lazy import narwhals as nw

from .arrays import Floats, as_floats
from .labels import by_label, index_of


class Column(NamedTuple):
    """The numbers that a column holds in some `rows`, or in all of them if that is None."""

    values: Floats
    rows: np.ndarray | None = None


def as_frame(value: Any, name: str) -> nw.DataFrame[Any] | None:
    """None if it is no data frame. Arrays are turned away without loading narwhals."""
    if not hasattr(type(value), "columns"):
        return None
    if hasattr(type(value), "collect") or hasattr(type(value), "compute"):
        raise ValueError(f"{name} is a lazy frame: call its collect() or compute() first")
    try:
        frame = nw.from_native(value, pass_through=True)
        if frame is value and hasattr(value, "to_struct_array"):  # an Arrow record batch
            frame = nw.from_arrow(value, backend="pyarrow")
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has repeated column names. {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(value: Any, name: str) -> tuple[Any, ...] | None:
    frame = as_frame(value, name)
    return None if frame is None else tuple(frame.columns)


def by_output(value: Any, name: str, outputs: Sequence[Any] | None) -> Any:
    """A frame that has a column for each output, with its columns in the order of `outputs`."""
    names = None if outputs is None else column_names(value, name)
    if outputs is None or names is None or len(names) == 1:
        return value
    if index_of(value) is None and set(names) == set(outputs):
        return nw.from_native(value).select(outputs).to_native()
    return by_label(value, name, outputs, "the columns or classes of y", axis=1)


def frame_values(frame: nw.DataFrame[Any]) -> Any:
    """The frame as a matrix, which is sparse if any of its columns is."""
    dtypes = set(frame.schema.dtypes())
    is_plain = dtypes == {nw.Boolean()} or all(t.is_integer() or t.is_float() for t in dtypes)
    if 0 in frame.shape:
        return np.empty(frame.shape)
    if is_plain and (values := frame.to_numpy()).dtype != object:
        return values  # without a copy, where the library can
    columns = [_read_column(series) for series in frame.iter_columns()]
    if all(column.rows is None for column in columns):
        return np.array([column.values for column in columns]).T
    values, rows = zip(*map(_without_zeros, columns), strict=True)
    ends = np.cumsum([0, *map(len, rows)])
    return sp.csc_array((np.concatenate(values), np.concatenate(rows), ends), frame.shape)


def _read_column(series: nw.Series[Any]) -> Column:
    name, native = f"X (column {series.name!r})", series.to_native()
    if getattr(getattr(native, "dtype", None), "fill_value", None) == 0:  # pandas' sparse dtype
        return Column(as_floats(native.array.sp_values, name), native.array.sp_index.indices)
    if series.dtype.is_temporal():  # as ticks, they would depend on their resolution
        raise ValueError(f"{name} must hold real numbers, not dates or times: convert it to days")
    if series.dtype.is_nested():
        raise ValueError(f"{name} must hold real numbers, not {series.dtype} data")
    if series.is_null().to_numpy().any():  # a missing category would come out as a number
        raise ValueError(f"{name} contains NaN or a missing value")
    return Column(as_floats(series.to_numpy(), name))


def _without_zeros(column: Column) -> Column:
    if column.rows is not None:
        return column
    rows = np.flatnonzero(column.values).astype(np.int32)
    return Column(column.values[rows], rows)
