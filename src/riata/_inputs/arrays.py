"""Turns what callers pass into clean arrays, or says why it cannot."""

import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

type Floats = NDArray[np.float64]


def as_array(value: Any, name: str) -> NDArray[Any]:
    """Any dense array-like as an ndarray, without a copy where possible."""
    if type(value) is np.ndarray:
        return value
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has a missing (masked) value")
    if isinstance(n_null := getattr(value, "null_count", 0), int) and n_null:
        raise ValueError(f"{name} has a missing value")  # Arrow would give it another's category
    if sp.issparse(value):
        return value.toarray()
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array") from error


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    """A real-valued array of any dtype."""
    array = as_array(value, name)
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if isinstance(value, dict):
        raise ValueError(f"{name} must be an array, not a dict")
    if kind == "O":
        types = set(map(type, array.flat))
        if not any(issubclass(found, (str, bytes, complex)) for found in types):
            try:
                return array.astype(np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name} has a missing or non-numeric value: {error}") from error
        kind = "c" if any(issubclass(found, complex) for found in types) else "U"
    found = {"c": "complex", "U": "text", "S": "text", "T": "text"}.get(kind, array.dtype.name)
    hint = ". For class labels, set family" if (name, found) == ("y", "text") else ""
    raise ValueError(f"{name} must hold real numbers, not {found} data{hint}")


def as_floats(value: Any, name: str, *, infinite: bool = False) -> Floats:
    """A float64 array free of NaN, and of infinity unless that is allowed."""
    array = as_numbers(value, name).astype(np.float64, copy=False)
    if np.isnan(array).any() if infinite else not np.isfinite(array).all():
        raise ValueError(f"{name} contains {flaw_of(array)}")
    return array


def flaw_of(array: NDArray[Any]) -> str:
    """What keeps an array from being finite."""
    return "NaN or a missing value" if np.isnan(array).any() else "infinity"


def as_vector(value: Any, name: str, length: int, per: str, *, infinite: bool = False) -> Floats:
    """One number for each of `length` things; a single number stands for all of them."""
    array = as_floats(value, name, infinite=infinite)
    if array.ndim == 0:
        return np.full(length, array)
    if array.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} must have length {length}, one entry per {per}; its shape is {array.shape}"
        )
    return np.require(array.reshape(length), requirements=["C", "A"])


def as_weights(value: Any, n_rows: int) -> Floats:
    """Row weights, scaled to sum to 1."""
    weight = as_vector(value, "sample_weight", n_rows, "row")
    if weight.min() < 0:
        raise ValueError("sample_weight has a negative entry")
    if not weight.any():
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero")
    weight = weight / weight.max()
    return weight / weight.sum()


def as_offset(value: Any, n_rows: int, n_outputs: int) -> Floats:
    """The offset as (n_outputs, n_rows)."""
    offset = as_floats(value, "offset")
    if offset.shape == (n_rows, n_outputs):
        return np.array(offset.T, order="C")
    return np.tile(as_vector(offset, "offset", n_rows, "row"), (n_outputs, 1))


def as_real(value: Any, name: str, low: float = 0.0, high: float = math.inf) -> float:
    """A finite number in [low, high]."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    is_real = isinstance(value, (float, numbers.Real))
    if not (is_real and low <= value <= high and value < math.inf):
        wanted = f"between {low:g} and {high:g}" if high < math.inf else "finite and non-negative"
        raise ValueError(f"{name} must be a number, {wanted}; got {value!r}")
    return float(value)


def as_count(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, (int, np.integer)) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}")
    return int(value)


def as_choice(value: Any, name: str, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def has_fractions(values: NDArray[Any]) -> bool:
    """Whether any value is a number that is not whole, even one held as an object."""
    if values.dtype.kind == "O":
        return any(isinstance(v, (numbers.Real, Decimal)) and v % 1 for v in values.flat)
    return values.dtype.kind == "f" and bool((values % 1).any())


def as_labels(value: Any, name: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct labels of a 1-D sequence, and each entry's place among them."""
    labels = as_array(value, name)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} must be 1-dimensional; its shape is {labels.shape}")
    if labels.dtype.kind in "fc":
        as_floats(labels, name)
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
        missing = any(label is None or label != label for label in distinct.tolist())
    except TypeError as error:
        raise ValueError(f"{name} has a missing value, or labels of mixed types") from error
    if missing:
        raise ValueError(f"{name} has a missing value")
    return distinct, codes
