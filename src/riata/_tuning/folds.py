"""Turns the `cv` argument into (train, test) row numbers."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_count, as_labels
from .._inputs.labels import common_index
from .._problem.data import Data

type Split = tuple[np.ndarray, np.ndarray]


class Splits:
    """A sequence of (train, test) pairs.

    A training set that is all the other rows is kept as None, so that leaving out one row at a
    time takes memory linear in the rows.
    """

    def __init__(self, pairs: Iterable[tuple[np.ndarray | None, np.ndarray]], n_rows: int) -> None:
        self.trains, self.tests = zip(*pairs, strict=True)
        self.n_rows = n_rows

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, fold: int) -> Split:
        train, test = self.trains[fold], self.tests[fold]
        return np.delete(np.arange(self.n_rows), test) if train is None else train, test

    def __iter__(self) -> Iterator[Split]:
        return (self[fold] for fold in range(len(self)))

    def partition(self) -> np.ndarray | None:
        """Each row's test fold (len(self) for none), if every fold trains on all the other rows."""
        tested = np.concatenate(self.tests)
        if any(train is not None for train in self.trains) or np.bincount(tested).max() > 1:
            return None
        labels = np.full(self.n_rows, len(self))
        labels[tested] = np.repeat(np.arange(len(self)), [len(test) for test in self.tests])
        return labels

    def trainable(self, weight: Floats) -> list[bool]:
        """For each fold, whether a training row has weight."""
        count = np.count_nonzero(weight)
        return [
            bool(np.count_nonzero(weight[test]) < count if train is None else weight[train].any())
            for train, test in zip(self.trains, self.tests, strict=True)
        ]


def make_splits(cv: Any, groups: Any, data: Data, y: Any, seed: int) -> Splits:
    n_rows = data.design.shape[0]
    common_index(data.index, cv=cv, groups=groups)
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(data.design.values, y, groups)
    elif isinstance(cv, (int, np.integer)):
        cv = _shuffled_labels(as_count(cv, "cv", 2), groups, data, np.random.default_rng(seed))
    elif groups is not None:
        raise ValueError("groups needs cv to be a number of folds or a splitter")
    if isinstance(cv, str) or not np.iterable(cv):
        raise ValueError("cv must be a fold count, fold labels, a splitter or (train, test) pairs")
    items = iter(cv)
    first = next(items, ())
    if np.iterable(first) and not isinstance(first, (str, bytes)):
        return Splits((_as_split(pair, n_rows) for pair in chain([first], items)), n_rows)
    labels, codes = _row_labels([first, *items] if items is cv else cv, "cv", n_rows)
    if len(labels) < 2:
        raise ValueError("cv must have at least two different fold labels")
    tests = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return Splits(((None, test) for test in tests), n_rows)


def _row_labels(value: Any, name: str, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    labels, codes = as_labels(value, name)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} labels, but X has {n_rows} rows")
    return labels, codes


def _shuffled_labels(n_folds: int, groups: Any, data: Data, rng: np.random.Generator) -> np.ndarray:
    n_rows, family = data.design.shape[0], data.schema.family
    units = np.arange(n_rows) if groups is None else _row_labels(groups, "groups", n_rows)[1]
    order = rng.permutation(units.max() + 1)
    if n_folds > len(order):
        what = "rows" if groups is None else "groups"
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {len(order)} {what}")
    if family.classifies and groups is not None:
        shares = data.y if len(data.y) > 1 else np.vstack([data.y, 1 - data.y])
        counts = np.array([np.bincount(units, share * (data.weight > 0)) for share in shares])
        return _deal_groups(counts, order, n_folds)[units]
    # Dealt out class by class, and last those without weight, so that each kind is spread evenly.
    strata = family.classify(data.y - 0.5) if family.classifies else np.zeros(len(order))
    weightless = np.bincount(units, data.weight) == 0
    order = order[np.lexsort((strata[order], weightless[order]))]
    labels = np.empty_like(order)
    labels[order] = np.arange(len(order)) % n_folds
    return labels[units]


def _deal_groups(counts: Floats, order: np.ndarray, n_folds: int) -> np.ndarray:
    """Each group's fold, from its rows of each class: `counts` is (n_classes, n_groups).

    The class that the fewest groups hold goes first. Its groups, the largest first, go to the
    folds that have the least of it so far, in rounds that alternate in direction.
    """
    labels = np.full(len(order), n_folds)  # not dealt yet
    rarest_first = counts[np.argsort(np.count_nonzero(counts, axis=1), kind="stable")]
    for count in *rarest_first, np.ones(len(order)):  # the last takes the groups without weight
        waiting = order[(labels[order] == n_folds) & (count[order] > 0)]
        waiting = waiting[np.argsort(-count[waiting], kind="stable")]
        sizes, held = (np.bincount(labels, by, n_folds + 1)[:-1] for by in (None, count))
        folds = np.lexsort((sizes, held))
        labels[waiting] = np.resize(np.append(folds, folds[::-1]), len(waiting))
    return labels


def _as_split(pair: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray]:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError("cv must give at least one split, and each as a (train, test) pair")
    train, test = (_as_rows(rows, n_rows) for rows in pair)
    is_the_rest = (np.bincount(np.append(train, test), minlength=n_rows) == 1).all()
    return None if is_the_rest else train, test


def _as_rows(value: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(value)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("cv has a train or test set that is empty, or not a list of row numbers")
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"cv has a row number out of range for {n_rows} rows")
    return rows.astype(np.intp)  # a copy: a view would keep a longer array alive
