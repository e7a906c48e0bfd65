"""Results that choose among the fits of a path."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._inputs.arrays import Floats, as_choice
from .fits import Fit, Frozen, Path
lazy from .plots import plot_validation


def mean_over_folds(loss: Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis, over the folds where the loss is defined."""
    shares = np.where(np.isnan(loss.T), 0, weights)
    with np.errstate(invalid="ignore"):
        return ((np.where(shares > 0, loss.T, 0) * shares).sum(-1) / shares.sum(-1)).T


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Frozen):
    """Held-out losses along a path, and the fits they pick.

    Attributes
    ----------
    path : Path
        Fitted on all the rows.
    loss, train_loss : ndarray of shape (n_folds, n_alphas)
        On each fold's held-out and training rows. Lower is better; NaN is undefined in that fold.
        A blend whose refit has no minimiser in some fit is NaN in every fold at that alpha.
    fold_weights : ndarray of shape (n_folds,)
        The held-out rows' share of the sample weight, by which folds are averaged.
    scoring : str
    l1_ratio : float
    blend : float
        1 unless the lasso is relaxed.
    alternatives : tuple of CrossValidation
        The results for every `l1_ratio` and blend, if several were tried.
    """

    path: Path
    loss: Floats
    train_loss: Floats
    fold_weights: Floats
    scoring: str
    l1_ratio: float
    blend: float = 1.0
    alternatives: tuple[CrossValidation, ...] = ()

    @property
    def loss_name(self) -> str:
        return f"1 - {self.scoring}" if self.scoring in ("auc", "concordance") else self.scoring

    @property
    def alphas(self) -> Floats:
        return self.path.alphas

    @property
    def mean_loss(self) -> Floats:
        return mean_over_folds(self.loss, self.fold_weights)

    @property
    def std_error(self) -> Floats:
        """The standard error of `mean_loss`; 0 with a single fold."""
        n_folds = (~np.isnan(self.loss[self.fold_weights > 0])).sum(axis=0)
        variance = mean_over_folds((self.loss - self.mean_loss) ** 2, self.fold_weights)
        return np.sqrt(variance / np.maximum(n_folds - 1, 1))

    @property
    def index_min(self) -> int:
        return int(np.nanargmin(self.mean_loss))

    @property
    def index_1se(self) -> int:
        mean, best = self.mean_loss, self.index_min
        return int(np.argmax(mean <= mean[best] + self.std_error[best]))

    @property
    def alpha_min(self) -> float:
        """The alpha with the least mean held-out loss."""
        return float(self.alphas[self.index_min])

    @property
    def alpha_1se(self) -> float:
        """The largest alpha whose loss is within one standard error of the least."""
        return float(self.alphas[self.index_1se])

    @property
    def at_edge(self) -> bool:
        """Whether the last alpha won, so that a smaller one might do better."""
        return self.index_min == len(self.alphas) - 1

    @property
    def best(self) -> Fit:
        """The fit at `alpha_min`."""
        return self.path[self.index_min]

    @property
    def best_1se(self) -> Fit:
        """The fit at `alpha_1se`."""
        return self.path[self.index_1se]

    def plot(self, ax: Any = None) -> Any:
        """Draw the training and held-out curves on matplotlib axes, and return the axes."""
        return plot_validation(self, ax)

    def __repr__(self) -> str:
        title = self.loss_name
        lines = [
            f"CrossValidation({self.path.family!r}, l1_ratio={self.l1_ratio:g}"
            + (f", blend={self.blend:g}" if self.blend < 1 else "")
            + f"): {len(self.loss)} folds, {len(self.alphas)} alphas",
            f"  {'':9} {'alpha':>11} {title:>11} {'std error':>11} {'non-zero':>9}",
        ]
        for name, k in ("alpha_min", self.index_min), ("alpha_1se", self.index_1se):
            lines.append(
                f"  {name} {self.alphas[k]:11.4g} {self.mean_loss[k]:11.5g} "
                f"{self.std_error[k]:11.3g} {self.path.n_nonzero[k]:9}"
            )
        if self.at_edge:
            lines.append("  The last alpha won: a smaller one might do better.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class InformationCriteria(Frozen):
    """Criteria along a path. Lower is better, and only differences mean anything.

    Attributes
    ----------
    path : Path
    df : ndarray of shape (n_alphas,)
        Degrees of freedom, the intercept included.
    aic, bic, ebic : ndarray of shape (n_alphas,)
        Infinite for a fit to wide data that is too near interpolation to be rated.
    """

    path: Path
    df: Floats
    aic: Floats
    bic: Floats
    ebic: Floats

    def best(self, criterion: Literal["aic", "bic", "ebic"] = "bic") -> Fit:
        """The fit that minimises a criterion."""
        values = getattr(self, as_choice(criterion, "criterion", ("aic", "bic", "ebic")))
        return self.path[int(np.argmin(values))]

    def __repr__(self) -> str:
        fits = {name: self.best(name) for name in ("aic", "bic", "ebic")}
        lines = (f"  {n:4} alpha={f.alpha:.4g}, {f.n_nonzero} non-zero" for n, f in fits.items())
        return "\n".join([f"InformationCriteria: {len(self.path)} alphas", *lines])
