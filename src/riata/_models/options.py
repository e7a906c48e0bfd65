"""The options that every fitting function shares: defined, documented and validated here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict
lazy from difflib import get_close_matches

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import as_choice, as_count, as_flag, as_labels, as_real
from .._inputs.labels import by_label, index_of
from ..core import Penalty
from .families import Binomial, Family, Gaussian, Multinomial, Poisson
from .more_families import Cox, Huber, SquaredHinge, Tweedie

FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "binomial": Binomial(),
    "multinomial": Multinomial(),
    "poisson": Poisson(),
    "huber": Huber(),
    "squared_hinge": SquaredHinge(),
    "gamma": Tweedie(2),
    "tweedie": Tweedie(),
    "cox": Cox(),
}
UPDATES = ("auto", "residual", "covariance")
NONE_FOR_DEFAULT = ("max_iter", "random_state")  # besides the options whose default is None


class Options(TypedDict, total=False):
    """Keyword options, with the same meaning in every function that fits.

    Parameters
    ----------
    family : str or Family, default "gaussian"
        The loss: "gaussian", "binomial", "multinomial", "poisson", "huber", "squared_hinge",
        "gamma", "tweedie" or "cox"; or, to set parameters, `Huber`, `Tweedie` or `Cox`.
    l1_ratio : float, default 1
        The share of the penalty that is L1: 1 is the lasso, and 0 is ridge.
    sample_weight : array of shape (n_samples,)
        Non-negative row weights. In a fit only their ratios matter. `information_criteria` counts
        them as trials or exposure where the dispersion is fixed, so there their scale matters too.
    offset : array of shape (n_samples,) or (n_samples, n_outputs)
        A fixed term of the linear predictor. `predict` then needs one too.
    penalty_factor : array of shape (n_features,) or (n_groups,)
        Multiplies each feature's penalty: 0 leaves it unpenalised, and inf leaves it out.
        Groups are taken in the sorted order of their labels, or by label from a pandas Series.
    lower, upper : float or array of shape (n_features,)
        Bounds on the coefficients.
    feature_groups : array of shape (n_features,)
        A label for each column. Columns with one label are kept or dropped together.
    penalty : subclass of riata.core.penalty.Penalty
        A compiled penalty of your own, in place of the elastic net or the group norm.
    joint : bool, optional
        Keep or drop each feature for all outputs at once. By default that is so for a 2-D Gaussian
        y (the multi-task lasso), and not for the classes of "multinomial".
    dropout : float, default 0
        For least squares: minimise the expected loss when each entry of X is dropped with this
        probability, and the others are scaled up to match.
    fit_intercept : bool, default True
    standardize : bool, default False
        Penalise as if each column had unit variance. Results stay in the units of X.
    coef_init : array shaped like the coefficients
        Where to start.
    tol : float, default 1e-6
        Stop when ``gap <= tol * objective``, or without a gap when ``kkt_residual <= tol``.
    max_iter : int, default 100000
        The most sweeps for each alpha.
    solver : {"auto", "coordinate", "gradient"}, default "auto"
        "auto" is coordinate descent, unless X is a LinearOperator or there is a `batch_size`.
    batch_size : int, optional
        Use stochastic gradient descent on so many rows at a time. `max_iter` then counts epochs,
        and defaults to 100.
    selection : {"cyclic", "random"}, default "cyclic"
        The order of the coordinates in a sweep.
    random_state : int, Generator or RandomState, default 0
        Seeds whatever is random.
    update : {"auto", "residual", "covariance"}, default "auto"
        Whether a sweep keeps the residual up to date, or the gradient through a Gram matrix.
    n_threads : int, default all usable cores
    memory_budget : float, default 2**31
        Bytes allowed for each of: Gram matrices and their factors; a copy of X that is quicker to
        search; folds fitted side by side. Left at its default, the last two may take 256 MiB or a
        quarter of X's values.
    progress : bool, default False
        Show a progress bar. It needs tqdm.
    warn : bool or subclass of Warning, default True
        Issue a ConvergenceWarning, or this class, when a fit stops short.
    callback : callable
        Called with an `Iteration` after each check of all of X. Returning True stops the fit.
    """

    family: str | Family
    l1_ratio: float
    sample_weight: ArrayLike | None
    offset: ArrayLike | None
    penalty_factor: ArrayLike | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    feature_groups: ArrayLike | None
    penalty: Callable[..., Penalty] | None
    joint: bool | None
    dropout: float
    fit_intercept: bool
    standardize: bool
    coef_init: ArrayLike | None
    tol: float
    max_iter: int
    solver: Literal["auto", "coordinate", "gradient"]
    batch_size: int | None
    selection: Literal["cyclic", "random"]
    random_state: int | np.random.Generator | np.random.RandomState | None
    update: Literal["auto", "residual", "covariance"]
    n_threads: int | None
    memory_budget: float
    progress: bool
    warn: bool | type[Warning]
    callback: Callable[[Any], bool | None] | None


@dataclass
class Settings:
    """Options with their defaults. Arrays are checked later, against the shape of the data."""

    family: Family = FAMILIES["gaussian"]
    l1_ratio: float = 1.0
    sample_weight: Any = None
    offset: Any = None
    penalty_factor: Any = None
    lower: Any = None
    upper: Any = None
    feature_groups: Any = None
    penalty: Any = None
    joint: bool | None = None
    dropout: float = 0.0
    fit_intercept: bool = True
    standardize: bool = False
    coef_init: Any = None
    tol: float = 1e-6
    max_iter: int = 100_000
    solver: str = "auto"
    batch_size: int | None = None
    selection: str = "cyclic"
    random_state: int = 0
    update: str = "auto"
    n_threads: int | None = None
    memory_budget: float = 2.0**31
    progress: bool = False
    warn: bool | type[Warning] = True
    callback: Any = None

    def align(self, names: tuple[Any, ...] | None, outputs: tuple[Any, ...] | None = None) -> None:
        """Put the options that pandas labels in the order of the columns, groups and outputs."""
        per_feature = ["lower", "upper", "feature_groups"]
        for option in per_feature + ["penalty_factor"] * (self.feature_groups is None):
            setattr(self, option, by_label(getattr(self, option), option, names, "X's columns"))
        if index_of(start := self.coef_init) is not None:
            start = by_label(
                start, "coef_init", outputs if start.ndim == 2 else None, "y's columns"
            )
            self.coef_init = by_label(start, "coef_init", names, "X's columns", axis=-1)
        if self.feature_groups is not None and index_of(factor := self.penalty_factor) is not None:
            groups = as_labels(self.feature_groups, "feature_groups")[0].tolist()
            self.penalty_factor = by_label(factor, "penalty_factor", groups, "the feature_groups")

    def refuse(self, reason: str, *names: str) -> None:
        """Raise an error that names the first of these options that is not at its default."""
        for name in names:
            value, default = getattr(self, name), getattr(Settings, name)
            if value is not None and (default is None or value != default):
                raise ValueError(f"this {name} {reason}")

    def refuse_sweep_options(self) -> None:
        self.refuse("is for coordinate descent, not gradient methods", "selection", "update")

    @classmethod
    def of(cls, options: Any) -> Settings:
        settings = cls()
        for name, value in options.items():
            if name not in Options.__annotations__:
                near = get_close_matches(name, Options.__annotations__, 1, 0.5)
                hint = f"did you mean {near[0]!r}? See" if near else "see"
                raise TypeError(f"unknown option {name!r}; {hint} help(riata.Options)")
            may_be_none = getattr(cls, name) is None or name in NONE_FOR_DEFAULT
            if value is not None or not may_be_none:
                setattr(settings, name, _CHECKS[name](value, name) if name in _CHECKS else value)
        if settings.batch_size and options.get("max_iter") is None:
            settings.max_iter = 100
        if settings.solver == "gradient" or settings.batch_size:
            settings.refuse_sweep_options()
        if isinstance(settings.family, Cox):
            settings.fit_intercept = True  # it centres the columns, and is reported as 0
        return settings


def as_family(value: Any, name: str = "family") -> Family:
    return value if isinstance(value, Family) else FAMILIES[as_choice(value, name, FAMILIES)]


def _as_seed(value: Any, name: str) -> int:
    if isinstance(value, (np.random.Generator, np.random.RandomState)):
        return int.from_bytes(value.bytes(8))
    return as_count(value, name) % 2**64


def _as_dropout(value: Any, name: str) -> float:
    if as_real(value, name, 0, 1) == 1:
        raise ValueError("dropout must be below 1")
    return float(value)


def _as_warning(value: Any, name: str) -> bool | type[Warning]:
    return value if isinstance(value, type) and issubclass(value, Warning) else as_flag(value, name)


def _as_callable(value: Any, name: str) -> Any:
    if not callable(value):
        raise ValueError(f"{name} must be callable; got {value!r}")
    return value


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "family": as_family,
    "l1_ratio": lambda value, name: as_real(value, name, 0, 1),
    "penalty": _as_callable,
    "joint": as_flag,
    "dropout": _as_dropout,
    "fit_intercept": as_flag,
    "standardize": as_flag,
    "tol": as_real,
    "max_iter": lambda value, name: min(as_count(value, name), 2**62),
    "solver": lambda value, name: as_choice(value, name, ("auto", "coordinate", "gradient")),
    "batch_size": lambda value, name: as_count(value, name, 1),
    "selection": lambda value, name: as_choice(value, name, ("cyclic", "random")),
    "random_state": _as_seed,
    "update": lambda value, name: as_choice(value, name, UPDATES),
    "n_threads": lambda value, name: as_count(value, name, 1),
    "memory_budget": as_real,
    "progress": as_flag,
    "warn": _as_warning,
    "callback": _as_callable,
}
