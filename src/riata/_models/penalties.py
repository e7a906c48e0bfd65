"""Checks the penalty's options against the data, and builds the compiled penalty."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._inputs.arrays import as_labels, as_vector
from ..core import ElasticNet, GroupNorm, Penalty
from .options import Settings


def penalty_maker(settings: Settings, n_features: int, joint: bool) -> Callable[[], Penalty]:
    """A factory, because each fit needs a penalty of its own."""
    n_groups, start, columns, factor = n_features, None, None, None
    grouped, joint = settings.feature_groups is not None, joint and settings.joint is not False
    if grouped:
        labels, codes = as_labels(settings.feature_groups, "feature_groups")
        if len(codes) != n_features:
            raise ValueError(f"feature_groups has {len(codes)} labels for {n_features} features")
        n_groups, columns = len(labels), np.argsort(codes, kind="stable")
        start = np.append(0, np.bincount(codes).cumsum()).astype(np.intp)
    if settings.penalty_factor is not None:
        per = "group" if grouped else "feature"
        factor = as_vector(settings.penalty_factor, "penalty_factor", n_groups, per, infinite=True)
        if factor.min() < 0:
            raise ValueError("penalty_factor has a negative entry")
    bounds = column_bounds(settings, n_features)
    if bounds and (grouped or joint):
        raise ValueError("lower and upper cannot go with feature_groups or a joint fit")
    if bounds and factor is not None and (np.isinf(factor) & (np.clip(0, *bounds) != 0)).any():
        raise ValueError("penalty_factor=inf leaves out a feature whose lower or upper excludes 0")
    kind = settings.penalty or (GroupNorm if grouped or joint else ElasticNet)
    lower, upper = bounds or (None, None)
    return partial(kind, n_groups, settings.l1_ratio, factor, lower, upper, start, columns, joint)


def column_bounds(settings: Settings, n_features: int) -> tuple[np.ndarray, ...]:
    """(lower, upper), or () if there are none."""
    if settings.lower is None and settings.upper is None:
        return ()
    lower, upper = (
        as_vector(default if value is None else value, name, n_features, "feature", infinite=True)
        for name, value, default in (
            ("lower", settings.lower, -np.inf),
            ("upper", settings.upper, np.inf),
        )
    )
    if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise ValueError("lower exceeds upper, or leaves no finite value for a coefficient")
    return () if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)


def column_groups(settings: Settings, n_features: int) -> np.ndarray:
    """Each column's place in `penalty_factor`."""
    groups = settings.feature_groups
    return np.arange(n_features) if groups is None else as_labels(groups, "feature_groups")[1]


def column_factors(settings: Settings, n_features: int) -> np.ndarray:
    group = column_groups(settings, n_features)
    factor = 1 if settings.penalty_factor is None else settings.penalty_factor
    return as_vector(factor, "penalty_factor", group.max() + 1, "group", infinite=True)[group]
