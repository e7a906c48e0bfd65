"""Turns the `cv` argument into (train, test) row numbers."""

from typing import Any

import numpy as np

from ._data import Data
from ._inputs import as_count, as_labels

type Split = tuple[np.ndarray, np.ndarray]


def make_splits(cv: Any, groups: Any, data: Data, y: Any, seed: int) -> list[Split]:
    n_rows = data.design.shape[0]
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(data.design.values, y, groups)
    elif isinstance(cv, (int, np.integer)):
        cv = _shuffled_labels(as_count(cv, "cv", 2), groups, data, np.random.default_rng(seed))
    elif groups is not None:
        raise ValueError("groups needs cv to be a number of folds or a splitter")
    if isinstance(cv, str) or not np.iterable(cv):
        raise ValueError("cv must be a fold count, fold labels, a splitter or (train, test) pairs")
    items: Any = cv if hasattr(cv, "shape") else list(cv)
    if len(items) and np.isscalar(next(iter(items))):
        labels, codes = _row_labels(items, "cv", n_rows)
        if len(labels) < 2:
            raise ValueError("cv must have at least two different fold labels")
        items = [(codes != fold, codes == fold) for fold in range(len(labels))]
    if not len(items) or any(len(pair) != 2 for pair in items):
        raise ValueError("cv must give at least one split, and each as a (train, test) pair")
    return [(_as_rows(train, n_rows), _as_rows(test, n_rows)) for train, test in items]


def partition_of(splits: list[Split], n_rows: int) -> np.ndarray | None:
    """Each row's test fold (len(splits) for none), if every fold trains on all the other rows."""
    labels = np.full(n_rows, len(splits))
    for fold, (train, test) in enumerate(splits):
        counts = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        if (counts != 1).any() or (labels[test] != len(splits)).any():
            return None
        labels[test] = fold
    return labels


def _row_labels(value: Any, name: str, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    labels, codes = as_labels(value, name)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} labels, but X has {n_rows} rows")
    return labels, codes


def _shuffled_labels(n_folds: int, groups: Any, data: Data, rng: np.random.Generator) -> np.ndarray:
    n_rows = data.design.shape[0]
    units = np.arange(n_rows) if groups is None else _row_labels(groups, "groups", n_rows)[1]
    order = rng.permutation(units.max() + 1)
    if n_folds > len(order):
        what = "rows" if groups is None else "groups"
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {len(order)} {what}")
    if data.schema.family.classifies:  # dealt out class by class, so that each is spread evenly
        strata = np.empty(len(order), np.intp)
        strata[units] = data.schema.family.classify(data.y - 0.5)
        order = order[np.argsort(strata[order], kind="stable")]
    labels = np.empty_like(order)
    labels[order] = np.arange(len(order)) % n_folds
    return labels[units]


def _as_rows(value: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(value)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("cv has a train or test set that is empty, or not a list of row numbers")
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"cv has a row number out of range for {n_rows} rows")
    return rows.astype(np.intp, copy=False)
