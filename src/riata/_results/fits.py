"""What fits return: immutable, picklable, and able to predict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._inputs.arrays import Floats, as_choice, as_offset
from .._inputs.design import Design
from .._inputs.frames import by_output
from .._inputs.labels import common_index, index_of
from .._models.families import Family
lazy from .plots import plot_path

type Kind = Literal["response", "link", "class"]


class Frozen:
    """Makes a frozen dataclass's arrays read-only too."""

    def __post_init__(self) -> None:
        for value in self.__dict__.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)
            elif type(value) is sp.csr_array:
                for part in value.data, value.indices, value.indptr:
                    part.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()


class Columns(NamedTuple):
    """The training means and spreads of the features that a model uses."""

    used: np.ndarray  # their numbers, in order
    mean: Floats
    spread: Floats | None  # an operator does not tell


@dataclass(frozen=True, eq=False)
class Schema:
    """What a model takes and gives. `n_outputs` is None for a single, unwrapped output.

    Models that 0.1.0 stored have the defaults of the last three fields.
    """

    family: Family
    n_features: int
    n_outputs: int | None = None
    classes: np.ndarray | None = None
    feature_names: tuple[Any, ...] | None = None
    output_names: tuple[Any, ...] | None = None
    has_offset: bool = False
    columns: Columns | None = None

    @property
    def coef_shape(self) -> tuple[int, ...]:
        return (self.n_outputs, self.n_features) if self.n_outputs else (self.n_features,)

    def spreads(self, features: np.ndarray) -> Floats:
        """What turns these used features' coefficients into effects; 1 where it is not known."""
        if self.columns is None or self.columns.spread is None:
            return np.ones(len(features))
        return self.columns.spread[np.searchsorted(self.columns.used, features)]

    def read_offset(self, offset: Any, n_rows: int) -> Floats:
        offset = by_output(offset, "offset", self.output_names)
        return as_offset(offset, n_rows, self.n_outputs or 1)

    def check(self, X: Any) -> Design:
        design = self._match(X)
        design.require_finite()
        return design

    def _match(self, X: Any, to_multiply: bool = False) -> Design:
        design = Design.of(X, to_multiply)
        if design.shape[1] != self.n_features:
            raise ValueError(f"X has {design.shape[1]} features; the model has {self.n_features}")
        ours, theirs = self.feature_names, design.feature_names
        if ours is not None and theirs is not None and ours != theirs:
            a, b = next((a, b) for a, b in zip(theirs, ours, strict=True) if a != b)
            raise ValueError(
                f"X's columns differ from the fitted ones in name or order: found {a!r} where "
                f"{b!r} was expected. Select them with X[list(fit.feature_names)]"
            )
        return design

    def predict(self, X: Any, coef: Any, intercept: Any, offset: Any, kind: Kind) -> np.ndarray:
        """Predictions of several models, as (n_rows, n_models) or (n_rows, n_models, n_outputs)."""
        as_choice(kind, "kind", ("response", "link", "class"))
        if kind == "class" and self.classes is None:
            raise ValueError(f"kind='class' needs a family with classes, not {self.family!r}")
        if offset is not None:
            common_index(index_of(X), offset=offset)
        elif self.has_offset:
            raise ValueError(
                "the model was fitted with an offset, so predict needs the new rows' offset. "
                "Pass offset=0 to predict without it, such as rates for unit exposure"
            )
        if kind == "response" and self.family.name == "cox" and self.columns is not None:
            intercept = intercept - coef[:, self.columns.used] @ self.columns.mean
        used = None
        if sp.issparse(coef):
            used, coef = used_columns(coef, self.n_features)
            coef = coef.toarray()
        X = self._match(X, to_multiply=True) if used is None else self.check(X).take(None, used)
        eta = linear_predictor(X, coef, intercept)
        if offset is not None:
            eta += self.read_offset(offset, eta.shape[2])[:, None]
        if kind == "class":
            assert self.classes is not None
            return self.classes[self.family.classify(eta).T]
        values = (self.family.mean(eta) if kind == "response" else eta).T
        return values if self.n_outputs else values[..., 0]


def linear_predictor(X: Any, coef: Floats, intercept: Any) -> Floats:
    """(n_outputs, n_models, n_rows), from `coef` with one row per model."""
    intercept = np.ravel(intercept)
    product = np.asarray(X @ coef.reshape(intercept.size, X.shape[1]).T, np.float64)
    product += intercept
    return product.T.reshape(len(coef), -1, X.shape[0]).swapaxes(0, 1)


def used_columns(coef: sp.csr_array, n_features: int) -> tuple[np.ndarray, sp.csr_array]:
    """The features that a path uses, and its coefficients for those alone."""
    outputs, features = np.divmod(coef.indices, n_features)
    is_used, place = np.zeros(n_features, bool), np.empty(n_features, np.int32)
    is_used[features] = True
    used = np.flatnonzero(is_used)
    place[used] = np.arange(len(used))
    places = outputs * np.intp(len(used)) + place[features]
    shape = coef.shape[0], coef.shape[1] // n_features * len(used)
    return used, sp.csr_array((coef.data.copy(), places, coef.indptr.copy()), shape)


class Model(Frozen):
    schema: Schema

    @property
    def family(self) -> Family:
        return self.schema.family

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted labels, or the columns of a y of shares. Binomial predicts the second."""
        return self.schema.classes

    @property
    def feature_names(self) -> tuple[Any, ...] | None:
        """The column labels, if X was a data frame."""
        return self.schema.feature_names


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """The solution at one alpha.

    Attributes
    ----------
    alpha : float
    coef : ndarray of shape (n_features,) or (n_outputs, n_features)
    intercept : float or ndarray of shape (n_outputs,)
    objective : float
    gap : float
        The duality gap: the objective is at most this far above its minimum. It is NaN where
        there is no useful dual point, as at alpha = 0.
    kkt_residual : float
        A scale-free bound on the violation of the optimality conditions.
    converged : bool
    n_iter : int
        The number of sweeps.
    deviance_ratio : float
        The share of the null model's deviance that is explained.
    n_rounds : int
        For a Dask array, the rounds of communication with the workers.
    """

    alpha: float
    coef: Floats
    intercept: Any
    objective: float
    gap: float
    kkt_residual: float
    converged: bool
    n_iter: int
    deviance_ratio: float
    schema: Schema
    n_rounds: int = 0

    @property
    def n_nonzero(self) -> int:
        return int(np.count_nonzero(self.coef))

    def used_features(self) -> np.ndarray:
        """The numbers of the columns that have a non-zero coefficient."""
        return np.flatnonzero(self.coef if self.coef.ndim == 1 else self.coef.any(axis=0))

    @property
    def selected(self) -> dict[Any, Any]:
        """The non-zero coefficients, by column label or number."""
        names = self.feature_names or range(self.schema.n_features)
        return {names[j]: self.coef[..., j].tolist() for j in self.used_features().tolist()}

    def predict(self, X: Any, offset: Any = None, *, kind: Kind = "response") -> np.ndarray:
        """Predict for each row of X.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix or Design
        offset : array of shape (n_samples,) or (n_samples, n_outputs)
            Needed if the model was fitted with one. After a log exposure, 0 gives rates.
        kind : {"response", "link", "class"}
            The mean of y (for classes, probabilities), the linear predictor, or the label.
        """
        return self.schema.predict(X, self.coef.reshape(1, -1), self.intercept, offset, kind)[:, 0]

    def __repr__(self) -> str:
        state = f"gap {self.gap:.1e}" if self.gap >= 0 else f"KKT residual {self.kkt_residual:.1e}"
        selected, used = list(self.selected.items()), self.used_features()
        effects = abs(np.atleast_2d(self.coef)[:, used]).max(axis=0) * self.schema.spreads(used)
        largest = np.argsort(-effects, kind="stable")[:20]
        rows = [("intercept", self.intercept), *(selected[place] for place in largest)]
        width = max(len(str(name)) for name, _ in rows)
        lines = [
            f"Fit({self.family!r}, alpha={self.alpha:.4g}): {len(selected)} of "
            f"{self.schema.n_features} features, objective {self.objective:.6g}, {state}"
            + ("" if self.converged else ", NOT CONVERGED"),
            *(f"  {name!s:{width}}{_cells(values)}" for name, values in rows),
        ]
        if len(selected) > 20:
            lines.append(f"  ... and {len(selected) - 20} with smaller effects")
        return "\n".join(lines)


def _cells(values: Any) -> str:
    values = np.atleast_1d(values)
    return "".join(f" {value:11.5g}" for value in values[:6]) + " ..." * (len(values) > 6)


@dataclass(frozen=True, eq=False, repr=False)
class Path(Model):
    """Solutions down a grid of alphas. ``path[k]`` is the `Fit` at ``alphas[k]``.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
        In descending order.
    coef : scipy.sparse.csr_array of shape (n_alphas, n_outputs * n_features)
        Each row holds the coefficients output by output.
    intercept, objective, gap, kkt_residual, converged, n_iter, deviance_ratio : ndarray
        As in `Fit`, for each alpha.
    n_rounds : int
        As in `Fit`, for the whole path.
    validation_loss : ndarray of shape (n_alphas,) or None
        The loss on the `validation` data, if there was any.
    """

    alphas: Floats
    coef: sp.csr_array
    intercept: Floats
    objective: Floats
    gap: Floats
    kkt_residual: Floats
    converged: NDArray[np.bool_]
    n_iter: NDArray[np.intp]
    deviance_ratio: Floats
    schema: Schema
    n_rounds: int = 0
    validation_loss: Floats | None = None

    @property
    def best(self) -> Fit:
        """The fit with the least `validation_loss`."""
        if self.validation_loss is None:
            raise AttributeError("a path has a best fit only if it was given validation data")
        return self[int(np.nanargmin(self.validation_loss))]

    @property
    def n_nonzero(self) -> NDArray[np.intp]:
        return np.diff(self.coef.indptr).astype(np.intp)

    def used_features(self) -> np.ndarray:
        """The numbers of the columns that have a non-zero coefficient at any alpha."""
        is_used = np.zeros(self.coef.shape[1], bool)
        is_used[self.coef.indices] = True
        return np.flatnonzero(is_used.reshape(-1, self.schema.n_features).any(axis=0))

    def __len__(self) -> int:
        return len(self.alphas)

    def __iter__(self) -> Iterator[Fit]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, k: int) -> Fit:
        k = range(len(self))[k]
        entries = slice(*self.coef.indptr[k : k + 2])
        coef = np.zeros(self.schema.coef_shape)
        coef.put(self.coef.indices[entries], self.coef.data[entries])
        intercept = self.intercept[k] if self.schema.n_outputs else float(self.intercept[k])
        scalars = self.objective, self.gap, self.kkt_residual, self.converged, self.n_iter
        rest: Any = [*(values[k].item() for values in (*scalars, self.deviance_ratio)), self.schema]
        return Fit(float(self.alphas[k]), coef, intercept, *rest)

    def predict(self, X: Any, offset: Any = None, *, kind: Kind = "response") -> np.ndarray:
        """As `Fit.predict`, with the alphas along the second axis."""
        return self.schema.predict(X, self.coef, self.intercept, offset, kind)

    def plot(self, ax: Any = None, n_labels: int = 10) -> Any:
        """Draw the coefficients against alpha, and return the matplotlib axes.

        Those with the largest effects (coefficient times the column's spread) are named, and only
        the first 300 are drawn.
        """
        return plot_path(self, ax, n_labels)

    def __repr__(self) -> str:
        n_short = len(self) - self.converged.sum()
        lines = [
            f"Path({self.family!r}): {len(self)} alphas, {self.schema.n_features} features"
            + (f", {n_short} NOT CONVERGED" if n_short else ""),
            "  index       alpha  non-zero  explained       gap",
        ]
        for k in np.linspace(0, len(self) - 1, min(len(self), 6)).round().astype(int):
            lines.append(
                f"  {k:5} {self.alphas[k]:11.4g} {self.n_nonzero[k]:9} "
                f"{self.deviance_ratio[k]:z10.1%} {self.gap[k]:9.1e}"
            )
        return "\n".join(lines)


def join_paths(paths: list[Path], count: int) -> Path:
    """The first `count` fits of consecutive paths."""
    if len(paths[0]) == count:
        return paths[0]
    arrays = [name for name, value in vars(paths[0]).items() if isinstance(value, np.ndarray)]
    joined: Any = {name: np.concatenate([vars(p)[name] for p in paths])[:count] for name in arrays}
    coef = sp.csr_array(sp.vstack([path.coef for path in paths]))[:count]
    return replace(paths[-1], coef=coef, **joined)
