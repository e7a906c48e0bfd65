"""X and y as one fit sees them: centred and scaled under its row weights."""

from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._threads import is_cancelled, thread_count
from ..core import LARGE_OFFSET, Monitor, View
from .data import Data

SMALL_OFFSET = 3  # standard deviations of centring that can be taken off a Gram matrix afterwards
_ONE = np.float64(1).tobytes()


class Statistics(NamedTuple):
    """A view's vectors, one entry per column. They are its own, and must not be changed."""

    centre: Floats
    norm: Floats
    product: Floats
    scale: Floats

    @classmethod
    def of(cls, view: View) -> Statistics:
        centre, norm, product, *scale = view.statistics
        ones = np.ndarray(len(norm), float, _ONE, strides=(0,))  # `broadcast_to` is slow
        return cls(centre, norm, product, scale[0] if scale else ones)

    @property
    def variance(self) -> Floats:
        """The mean square about the centre, in the units of X."""
        return (self.norm / self.scale) ** 2


def monitor_for(settings: Settings) -> Monitor:
    return Monitor(is_cancelled, thread_count(settings.n_threads))


def correlate(view: View, vectors: Floats) -> Floats:
    """vectors @ (X - centre)"""
    product = np.frombuffer(view.correlate(np.ascontiguousarray(vectors)))
    return product.reshape(len(vectors), view.matrix.n_columns)


def centre_rows(y: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Each row of y less its weighted mean, and the means. A constant row gives 0 exactly."""
    if weight.ndim == 1:
        origin = y[:, weight.argmax()]
    else:
        origin = y[np.arange(len(y)), weight.argmax(axis=1)]
    centred = y - origin[:, None]
    mean = centred @ weight if weight.ndim == 1 else (centred * weight).sum(axis=1)
    centred -= mean[:, None]
    return centred, origin + mean


def view_of(
    data: Data, settings: Settings, null_residual: Floats | None
) -> tuple[View, Design, Floats | None]:
    """The view of X, the design beneath it, and what that design has subtracted from X."""
    design, shift, monitor = data.quickest, data.copy_shift, monitor_for(settings)
    arguments = (
        data.weight,
        data.uniform,
        null_residual,
        settings.fit_intercept,
        settings.standardize,
    )
    try:
        view = View(design.matrix, *arguments, monitor)
    except ValueError:
        if data.design.feature_names is not None:
            data.design.require_finite()  # which gives the column's label
        raise
    if design.is_sparse and not view.can_centre_implicitly:
        # Centring that is applied after the products would cancel in these columns.
        statistics = Statistics.of(view)
        columns = statistics.centre**2 > LARGE_OFFSET**2 * statistics.variance
        row = int(data.weight.argmax())
        design, shift = (data.design, None) if data.sparse_copy else design.shifted(columns, row)
        view = View(design.matrix, *arguments, monitor)
    return view, design, shift
