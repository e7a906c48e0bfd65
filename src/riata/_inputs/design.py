"""X, validated once: in a layout that the kernels read in place, an operator, or a Dask array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._threads import is_cancelled, thread_count
from ..core import CscMatrix, CsrMatrix, DenseMatrix, Monitor
from .arrays import Floats, as_floats, as_numbers, flaw_of
from .frames import as_frame, frame_values
from .labels import index_of
lazy from .dask_blocks import RowBlocks

BAND = 2**20  # entries of dense X that are converted together
FEW_TAKEN = 16  # columns for each that is taken, from which a compiled gather from CSR pays


class Design:
    """A feature matrix prepared for many fits, accepted wherever X is.

    Threads may share one. It keeps what fits learn about X alone, such as its Gram matrix or a
    copy that is quicker to read, so X must not change while the design is in use.

    Parameters
    ----------
    X : array-like, data frame or scipy sparse matrix of shape (n_samples, n_features)
        Contiguous float32 and float64 arrays, CSC and CSR are used without a copy.

    Attributes
    ----------
    shape : (int, int)
    feature_names : tuple or None
        The column labels of a data frame.
    """

    values: Any
    matrix: Any
    index: Any = None  # a pandas frame's row labels
    is_operator = is_remote = False

    def __new__(cls, X: Any = None) -> Design:
        if type(X) is not np.ndarray and cls is Design:
            source = X.values if isinstance(X, Design) else X
            if hasattr(source, "rmatvec"):
                cls = OperatorDesign
            elif hasattr(source, "to_delayed") and not hasattr(source, "columns"):
                cls = DaskDesign
        return super().__new__(cls)

    def __init__(self, X: Any) -> None:
        self._adopt(X)
        self.require_finite()
        self.index = index_of(X)

    @classmethod
    def of(cls, X: Any, to_multiply: bool = False) -> Design:
        """A design whose values are not checked yet: a fit's first pass does that.

        If it is only `to_multiply` with, the product checks its indices too.
        """
        if isinstance(X, Design) and not X.is_remote:  # each call counts its own rounds
            return X
        design = cls.__new__(cls, X)
        design._adopt(X, to_multiply)
        return design

    def _adopt(self, X: Any, to_multiply: bool = False) -> None:
        self.feature_names: tuple[Any, ...] | None = None
        if isinstance(X, Design):
            self.feature_names, X = X.feature_names, X.values
        elif (frame := as_frame(X, "X")) is not None:
            self.feature_names, X = tuple(frame.columns), frame_values(frame)
        self.is_sparse = sp.issparse(X)
        if not self.is_sparse:
            X = as_numbers(X, "X")
        self._set_shape(X)
        if self.is_sparse:
            self.values, self.matrix = _wrap_sparse(X)
            if not to_multiply and self.matrix.has_duplicates():
                summed = self.values.copy().astype(np.float64, copy=False)
                summed.sum_duplicates()
                self.values, self.matrix = _wrap_sparse(summed)
        else:
            self.values = _storage(X)
            self.matrix = DenseMatrix(self.values)
        self.size: int = self.entries.size
        self.cache: dict[Any, Any] = {}
        self._finite = False

    def _set_shape(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must be 2-dimensional, rows by features; its shape is {X.shape}")
        if 0 in X.shape:
            raise ValueError(f"X has no {'columns' if X.shape[0] else 'rows'}")
        if max(X.shape) >= 2**31 - 8:
            raise ValueError(f"X has shape {X.shape}; riata's limit is 2**31 rows or columns")
        self.shape: tuple[int, int] = X.shape

    @property
    def entries(self) -> np.ndarray:
        """The stored numbers."""
        return self.values.data[: self.values.nnz] if self.is_sparse else self.values

    @property
    def n_rounds(self) -> int:
        """Of communication, so far."""
        return 0

    @cached_property
    def rows(self) -> Any:
        """X in a form whose rows are cheap to slice."""
        return self.values.tocsr() if self.is_sparse else self.values

    @cached_property
    def transposed(self) -> Design:
        """X.T in the same memory, for `times`."""
        return Design.of(self.values.T, to_multiply=True)

    def take(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Any:
        """A part of X to multiply with. `columns` must rise, and None stands for all."""
        X, (n, p) = self.values, self.shape
        if columns is not None and len(columns) == p:
            columns = None
        if (
            isinstance(self.matrix, CsrMatrix)
            and columns is not None
            and 0 < FEW_TAKEN * len(columns) < p
        ):
            wanted = None if rows is None else np.bincount(rows, minlength=n).astype(np.float64)
            arrays = self.matrix.take_columns(columns, wanted, Monitor(is_cancelled))
            X, columns = sp.csc_array(arrays, (n, len(columns))), None
        if rows is None or self.is_sparse:
            X = X if columns is None else X[:, columns]
            return X if rows is None else X[rows]
        if columns is None:
            return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]
        return X.T[np.ix_(columns, rows)].T if X.flags.f_contiguous else X[np.ix_(rows, columns)]

    def require_finite(self) -> None:
        entries = self.entries.ravel("K")
        if not self._finite and not np.isfinite(np.vdot(entries, entries)):  # or it overflowed
            extremes = [self.entries.min(), self.entries.max()]
            if not (self.is_sparse or np.isfinite(extremes).all()):
                column = int(np.isfinite(self.values).all(axis=0).argmin())
                label = self.feature_names[column] if self.feature_names else column
                raise ValueError(
                    f"X contains {flaw_of(self.values[:, column])}, in column {label!r}"
                )
            as_floats(extremes, "X")
        self._finite = True

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        """X @ right, refusing X unless it is finite. A compiled product shows that by itself."""
        if len(right) != self.shape[1]:
            raise ValueError(f"X has {self.shape[1]} columns, but its factor has {len(right)} rows")
        if self._leaves_to_numpy(right):
            self.require_finite()
            return self._numpy_product(right)
        columns = right.reshape(len(right), -1).astype(np.float64, "K", "same_kind", copy=False)
        product = self.matrix.multiply(columns, Monitor(None, thread_count(None)))
        if not np.isfinite(np.vdot(entries := product.ravel("K"), entries)):
            if self.is_sparse:
                self.matrix.has_duplicates()  # names an index that is out of range
            self.require_finite()
        dtype = np.result_type(self.values.dtype, right.dtype)
        return product.reshape(-1, *right.shape[1:]).astype(dtype, "C", copy=False)

    def times(self, right: Floats, monitor: Monitor) -> Floats:
        """X @ right for a float64 matrix, where X is known to be sound."""
        if self._leaves_to_numpy(right):
            return self._numpy_product(right)
        return self.matrix.multiply(right, monitor)

    def correlate(self, vectors: Floats) -> Floats:
        """vectors @ X, where X is known to be sound."""
        return self.transposed.times(vectors.T, Monitor(is_cancelled)).T

    def _leaves_to_numpy(self, right: np.ndarray) -> bool:
        if self.is_sparse:
            return False
        return self.size < 50_000 or right.size > self.matrix.most_vectors * len(right)

    def _numpy_product(self, right: np.ndarray) -> np.ndarray:
        if self.size < BAND or self.values.dtype == right.dtype:
            return self.values @ right
        bands = np.array_split(self.values, self.size // BAND)  # NumPy would widen all of X
        return np.concatenate([band @ right for band in bands])

    def shifted(self, columns: np.ndarray, row: int) -> tuple[Design, Floats]:
        """Sparse X with `row`'s values subtracted from some columns, and what was subtracted."""
        shift = np.where(columns, self.values[[row]].toarray()[0], 0.0).astype(np.float64)
        cached = self.cache.get("shifted")
        if cached is None or not np.array_equal(cached[1], shift):
            cached = Design.of(subtract_from_rows(self.values, shift)), shift
            self.cache["shifted"] = cached
        return cached

    def __getstate__(self) -> tuple[Any, ...]:
        return self.values, self.feature_names, self.index

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._adopt(state[0])
        self.feature_names, self.index = (*state, None)[1:3]  # 0.1.0 stored no index

    def __repr__(self) -> str:
        layout = self.values.format if self.is_sparse else "dense"
        return f"Design({self.shape[0]} x {self.shape[1]}, {layout} {self.values.dtype})"


@dataclass
class Part:
    """Some rows and columns of an implicit design, as far as multiplying goes."""

    design: ImplicitDesign
    rows: Any
    columns: np.ndarray
    shape: tuple[int, int]

    def __matmul__(self, coef: Floats) -> Floats:
        return self.design.multiply(self.columns, coef)[self.rows]


class ImplicitDesign(Design):
    """X whose entries are not at hand."""

    def _adopt(self, X: Any, to_multiply: bool = False) -> None:
        self.values = X.values if isinstance(X, Design) else X
        self._set_shape(self.values)
        if np.dtype(self.values.dtype).kind not in "fiub":
            raise ValueError(f"X must hold real numbers, not {self.values.dtype} data")
        self.feature_names, self.is_sparse, self.size = None, False, self.shape[0] * self.shape[1]

    def require_finite(self) -> None:
        """Products are checked as they are made."""

    def take(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Part:
        columns = np.arange(self.shape[1]) if columns is None else columns
        shape = self.shape[0] if rows is None else len(rows), len(columns)
        return Part(self, slice(None) if rows is None else rows, columns, shape)

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        return self.take(None, None) @ right

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        """X[:, columns] @ coef"""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Design({self.values!r})"


class OperatorDesign(ImplicitDesign):
    is_operator = True

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        full = np.zeros((self.shape[1], coef.shape[1]))
        full[columns] = coef
        return np.array(self.values @ full)  # the operator may keep what it returns

    def correlate(self, vectors: Floats) -> Floats:
        return np.array((self.values.T @ vectors.T).T)


class DaskDesign(ImplicitDesign):
    is_remote = True

    def _adopt(self, X: Any, to_multiply: bool = False) -> None:
        if np.isnan(X.shape).any():
            raise ValueError("X has unknown chunk sizes: call X.compute_chunk_sizes() first")
        super()._adopt(X)
        self.blocks = RowBlocks(self.values)

    @property
    def n_rounds(self) -> int:
        return self.blocks.n_rounds

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        return np.concatenate(self.blocks.total(_multiply_block, None, columns, coef)[0])

    def correlate(self, vectors: Floats) -> Floats:
        return self.blocks.total(_correlate_block, self.blocks.scatter(vectors))[0]


def _correlate_block(block: Any, share: tuple[Floats]) -> tuple[Floats]:
    return (Design(block).correlate(share[0]),)


def _multiply_block(block: Any, _: None, columns: np.ndarray, coef: Floats) -> tuple[list[Floats]]:
    return ([Design(block).take(None, columns) @ coef],)


def subtract_from_rows(X: Any, shift: Floats) -> Any:
    """Sparse X - shift, which fills only the columns whose shift is not 0."""
    shifts = sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift[None])
    return (X - shifts).asformat(X.format)


def _storage(array: np.ndarray) -> np.ndarray:
    """Contiguous float64, or float32 where that loses nothing."""
    dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    flags = array.flags
    if array.dtype == dtype and flags.forc and flags.aligned:
        return array
    return np.array(array, dtype, order="K")


def _wrap_sparse(X: Any) -> tuple[Any, CscMatrix | CsrMatrix]:
    if X.format not in ("csc", "csr"):
        X = _compress(X)
    data, indices, indptr = as_numbers(X.data, "X"), X.indices, X.indptr
    if (
        indptr.shape != (X.shape[X.format == "csc"] + 1,)
        or indptr.dtype.kind not in "iu"
        or indptr[0] != 0
        or indptr[-1] > min(data.size, indices.size)
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise ValueError("X has a broken indptr: it must rise from 0 to the number of entries")
    if indices.dtype.kind not in "iu" or indices.ndim != 1 or data.ndim != 1:
        raise ValueError("X has broken sparse indices: they must be a vector of integers")
    # A new container, because scipy's own methods sort and cast a matrix in place.
    clean = (sp.csc_array if X.format == "csc" else sp.csr_array)(X.shape)
    index_type = np.int32 if indices.dtype == np.int32 else np.int64
    clean.data = _storage(data[: indptr[-1]])
    clean.indices = np.require(indices[: indptr[-1]], index_type, ["C", "A"])
    clean.indptr = np.require(indptr, index_type if indptr[-1] < 2**31 else np.int64, ["C", "A"])
    return clean, (CscMatrix if X.format == "csc" else CsrMatrix)(clean)


def _compress(X: Any) -> Any:
    X = X.tocoo()
    try:  # the constructor checks the indices, which conversion trusts
        data = as_numbers(X.data, "X").astype(np.float64, copy=False)
        return sp.coo_array((data, X.coords), shape=X.shape).tocsc()
    except ValueError as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}") from error
