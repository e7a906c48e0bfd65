"""The rows of a problem: X, the encoded response, weights and offset."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._inputs.arrays import Floats, as_weights
from .._inputs.design import Design
from .._inputs.frames import by_output, column_names
from .._inputs.labels import common_index, index_of
from .._models.families import Gaussian
from .._models.options import Settings
from .._results.fits import Fit, Schema

type Storage = Literal["given", "sparse copy", "dense copy"]


@dataclass
class Data:
    """`sparse_copy`, if set, is dense X less `copy_shift`, for the solver to read."""

    design: Design
    schema: Schema
    y: Floats  # (n_outputs, n_rows)
    weight: Floats  # sums to 1
    uniform: bool
    offset: Floats | None
    sparse_copy: Design | None = None
    copy_shift: Floats | None = None
    storage: Storage = "given"
    index: Any = None  # the row labels, if any argument had them

    @classmethod
    def of(cls, X: Any, y: Any, settings: Settings) -> Data:
        design, family = Design.of(X), settings.family
        n_rows, n_features = design.shape
        if design.is_operator:
            settings.refuse_sweep_options()
        given = {"y": y, "sample_weight": settings.sample_weight, "offset": settings.offset}
        index = common_index(index_of(X), **given)
        if y is None:
            raise ValueError("y is missing: it must not be None")
        encoded, classes = family.encode(y)
        if encoded.shape[1] != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has length {encoded.shape[1]}")
        if settings.dropout and not isinstance(family, Gaussian):
            raise ValueError("dropout is defined for family='gaussian' only")
        several = len(encoded) > 1 or (isinstance(family, Gaussian) and np.ndim(y) == 2)
        outputs = column_names(y, "y") if classes is None else tuple(classes.tolist())
        schema = Schema(
            family,
            n_features,
            len(encoded) if several else None,
            classes,
            design.feature_names,
            outputs if several else None,
            settings.offset is not None,
        )
        settings.align(schema.feature_names, schema.output_names)
        weight, uniform = _row_weights(settings.sample_weight, family.trials(y), n_rows)
        offset = schema.read_offset(settings.offset, n_rows) if schema.has_offset else None
        return cls(design, schema, encoded, weight, uniform, offset, index=index)

    @property
    def quickest(self) -> Design:
        """The form of X that is quickest to read."""
        return self.sparse_copy or self.design

    @property
    def y_less_offset(self) -> Floats:
        """What least squares fits."""
        return self.y if self.offset is None else self.y - self.offset

    def link(self, fit: Fit) -> Floats:
        """A fit's linear predictor on these rows, shaped like `y`."""
        offset = None if self.offset is None else self.offset.T
        return np.array(fit.predict(self.design, offset, kind="link").T, order="C", ndmin=2)

    def on(self, design: Design, schema: Schema) -> Data:
        """The same rows, with other columns."""
        return Data(
            design, schema, self.y, self.weight, self.uniform, self.offset, index=self.index
        )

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
        common_index(index_of(X), y=y, offset=offset)
        design, y = self.schema.check(X), by_output(y, "y", self.schema.output_names)
        encoded, n_rows = self.schema.family.encode_as(y, self.schema.classes), design.shape[0]
        if encoded.shape != (len(self.y), n_rows):
            raise ValueError(f"validation's y must have {n_rows} rows, and the columns of y")
        if offset is not None:
            offset = self.schema.read_offset(offset, n_rows)
        weight, uniform = _row_weights(None, self.schema.family.trials(y), n_rows)
        return Data(design, self.schema, encoded, weight, uniform, offset), y


def _row_weights(given: Any, trials: Floats | None, n_rows: int) -> tuple[Floats, bool]:
    """The weights, and whether they are all the same."""
    if given is None and trials is None:
        return np.full(n_rows, 1 / n_rows), True
    weight = as_weights(1.0 if given is None else given, n_rows)
    if trials is not None:
        weight = as_weights(weight * trials, n_rows)
    return weight, bool(weight.min() == weight.max())
