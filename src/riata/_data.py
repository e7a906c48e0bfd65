"""The rows of a problem: X, the encoded response, weights and offset."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._design import Design
from ._families import Gaussian
from ._inputs import Floats, as_offset, as_weights
from ._options import Settings
from ._results import Schema


@dataclass
class Data:
    """`thin`, if set, is a sparse copy of dense X less `thin_shift`, for the solver to read."""

    design: Design
    schema: Schema
    y: Floats  # (n_outputs, n_rows)
    weight: Floats  # sums to 1
    uniform: bool
    offset: Floats | None
    thin: Design | None = None
    thin_shift: Floats | None = None

    @classmethod
    def of(cls, X: Any, y: Any, settings: Settings) -> Data:
        design, family = Design.of(X), settings.family
        n_rows, n_features = design.shape
        settings.align(design.feature_names)
        if y is None:
            raise ValueError("y is missing: it must not be None")
        encoded, classes = family.encode(y)
        if encoded.shape[1] != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has length {encoded.shape[1]}")
        if settings.dropout and not isinstance(family, Gaussian):
            raise ValueError("dropout is defined for family='gaussian' only")
        several = len(encoded) > 1 or (isinstance(family, Gaussian) and np.ndim(y) == 2)
        schema = Schema(
            family, n_features, len(encoded) if several else None, classes, design.feature_names
        )
        if settings.sample_weight is None:
            weight, uniform = np.full(n_rows, 1 / n_rows), True
        else:
            weight = as_weights(settings.sample_weight, n_rows)
            uniform = bool(weight.min() == weight.max())
        offset = settings.offset
        if offset is not None:
            offset = as_offset(offset, n_rows, len(encoded))
        return cls(design, schema, encoded, weight, uniform, offset)

    @property
    def lean(self) -> Design:
        """The form of X that is quickest to read."""
        return self.thin or self.design

    @property
    def y_less_offset(self) -> Floats:
        """What least squares fits."""
        return self.y if self.offset is None else self.y - self.offset

    def on(self, design: Design, schema: Schema) -> Data:
        """The same rows, with other columns."""
        return Data(design, schema, self.y, self.weight, self.uniform, self.offset)

    def reweighted(self, counts: np.ndarray) -> Data:
        """The same data with each row counted so many times; X is shared."""
        weight = self.weight * counts
        return replace(self, weight=weight / weight.sum(), uniform=False)

    def of_weighted_rows(self) -> Data:
        """A copy without the rows that have no weight."""
        rows = np.flatnonzero(self.weight)
        design, weight = Design.of(self.design.take(rows, None)), self.weight[rows]
        offset = None if self.offset is None else self.offset.take(rows, axis=1)
        uniform = bool(weight.min() == weight.max())
        return Data(design, self.schema, self.y.take(rows, axis=1), weight, uniform, offset)

    def held_out(self, validation: Any) -> tuple[Data, Any]:
        """New rows for the same model, from (X, y) or (X, y, offset); and their y as given."""
        if not isinstance(validation, (tuple, list)) or len(validation) not in (2, 3):
            raise ValueError("validation must be (X, y) or (X, y, offset)")
        X, y, offset = (*validation, None)[:3]
        if offset is None and self.offset is not None:
            raise ValueError("with an offset, validation must be (X, y, offset)")
        design = self.schema.check(X)
        encoded, n_rows = self.schema.family.encode_as(y, self.schema.classes), design.shape[0]
        if encoded.shape != (len(self.y), n_rows):
            raise ValueError(f"validation's y must have {n_rows} rows, and the columns of y")
        if offset is not None:
            offset = as_offset(offset, n_rows, len(encoded))
        return Data(design, self.schema, encoded, np.full(n_rows, 1 / n_rows), True, offset), y
