"""Copies of X in the storage that suits its values, whichever way the caller stored it."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._problem.data import Data, Storage
from .._threads import is_cancelled
from ..core import Monitor, compress
from .costs import spare_memory

SPARSE_BELOW_SHARE = 0.135  # of the entries, up to which sparse passes and products are quicker
DENSE_ABOVE_SHARE = 0.25  # and from which dense ones are
SMALL = 100_000  # entries, below which storage matters little
SLACK = 1.3  # for a sample that misleads
ENTRY_BYTES = 24  # stored by columns, and by rows too
SCATTERED = np.arange(1, 129) * 0.5 * (5**0.5 - 1) % 1  # places in [0, 1) that follow no period


def stored_for_speed(data: Data, settings: Settings) -> Data:
    """The data on a copy of X, if that pays in a long fit. It costs a few passes."""
    design, (n, p) = data.design, data.design.shape
    if n * p < SMALL or design.is_operator or design.is_remote:
        return data
    if settings.solver == "gradient" or settings.batch_size:
        return data
    if dense_copy_pays(design, settings):
        return _with_dense_copy(data)
    return data if design.is_sparse else _with_sparse_copy(data, settings)


def stored_as(storage: Storage, data: Data) -> Data:
    """The data in the storage that a plan names, whatever that costs."""
    if storage == "given":
        return data
    if data.design.is_sparse != (storage == "dense copy") or data.design.is_remote:
        raise ValueError(f"this X has no {storage}")
    if data.design.is_sparse:
        return _with_dense_copy(data)
    return replace(data, sparse_copy=Design.of(sp.csc_array(data.design.values)), storage=storage)


def dense_copy_pays(design: Design, settings: Settings) -> bool:
    """Whether X is sparse with so few zeros that dense products beat sparse ones."""
    size = design.shape[0] * design.shape[1]
    full = design.is_sparse and design.size >= DENSE_ABOVE_SHARE * size
    return full and SMALL <= size <= spare_memory(design, settings) / 8


def _with_dense_copy(data: Data) -> Data:
    design = data.design
    if "dense" not in design.cache:
        design.cache["dense"] = Design.of(design.values.toarray())
        design.cache["dense"].feature_names = design.feature_names
    return replace(data.on(design.cache["dense"], data.schema), storage="dense copy")


def _with_sparse_copy(data: Data, settings: Settings) -> Data:
    """Dense X whose columns mostly repeat one value, as indicators do, gets a sparse copy."""
    design, (n, p) = data.design, data.design.shape
    if n < 200 or p < 50:
        return data
    # A sweep over all classes at once looks up three vectors for each entry.
    is_joint = data.schema.family.ignores_shifts and len(data.y) > 1 and settings.l1_ratio > 0
    densest = SPARSE_BELOW_SHARE / (3 if is_joint else 1)
    densest = min(densest, spare_memory(design, settings) / (ENTRY_BYTES * SLACK * design.size))
    if (key := ("sparse_copy", settings.fit_intercept, densest)) not in design.cache:
        design.cache[key] = _sparse_copy(design.values, settings.fit_intercept, densest)
    if design.cache[key] is None:
        return data
    copy, shift = design.cache[key]
    return replace(data, sparse_copy=copy, copy_shift=shift, storage="sparse copy")


def _sparse_copy(X: np.ndarray, may_shift: bool, densest: float) -> tuple[Design, Floats] | None:
    (n, p), step = X.shape, 1 + X.shape[1] // 64
    if 2 * np.count_nonzero(X[n // 3, ::step] == X[-n // 3, ::step]) < p / step:
        return None  # most X is turned away here, in microseconds
    rows = (n * SCATTERED).astype(np.intp)
    columns = np.arange(p) if p <= len(SCATTERED) else (p * SCATTERED).astype(np.intp)
    sample = X[np.ix_(rows, columns)]
    density = (sample != (_origins(sample[:15]) if may_shift else 0)).mean(axis=0)
    # Full columns cost more when stored sparsely, and the fit may come to use them alone.
    n_full = p * np.mean(density > 0.3)
    if density.mean() > densest or n_full**2 > 2 * p:
        return None
    origin = _origins(X[rows[:15]]) if may_shift else np.zeros(p)
    arrays = compress(X, origin, int(SLACK * densest * X.size), Monitor(is_cancelled))
    container = sp.csc_array if X.flags.f_contiguous else sp.csr_array
    return arrays and (Design.of(container(arrays, X.shape)), origin)


def _origins(rows: np.ndarray) -> Floats:
    """Each column's median: its commonest value, if most rows have that."""
    median = np.sort(rows, axis=0)[len(rows) // 2].astype(np.float64)
    return np.where(np.isfinite(median), median, 0)
