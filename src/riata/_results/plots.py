"""Pictures of paths and cross-validations."""

from typing import Any

import numpy as np

from .fits import Path, used_columns
from .selection import CrossValidation, mean_over_folds

try:
    import matplotlib.pyplot as plt
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install matplotlib") from error

MOST_LINES = 300


def plot_path(path: Path, ax: Any, n_labels: int) -> Any:
    ax = _alpha_axes(path, ax)
    used, coef = used_columns(path.coef, path.schema.n_features)
    sizes = np.asarray(abs(coef).max(axis=0).todense()).ravel() if len(used) else np.zeros(0)
    sizes = sizes * np.tile(path.schema.spreads(used), path.schema.n_outputs or 1)
    drawn = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_LINES)]
    curves = coef[:, drawn].toarray()
    ax.axhline(0, color="black", linewidth=0.5)
    if len(drawn) > n_labels:
        ax.plot(path.alphas, curves[:, n_labels:], color="0.75", linewidth=0.7)
    for place, curve in zip(drawn[:n_labels], curves.T, strict=False):
        output, feature = divmod(place, len(used))
        label = str(
            path.feature_names[used[feature]] if path.feature_names else f"x{used[feature]}"
        )
        if path.schema.n_outputs:
            label += f" ({output if path.classes is None else path.classes[output]})"
        ax.plot(path.alphas, curve, label=label)
    if len(drawn) and n_labels:
        ax.legend(fontsize="small", loc="best", ncols=1 + (min(n_labels, len(drawn)) > 6))
    ax.set_ylabel("coefficient")
    return ax


def plot_validation(cv: CrossValidation, ax: Any) -> Any:
    ax = _alpha_axes(cv.path, ax)
    ax.plot(cv.alphas, mean_over_folds(cv.train_loss, cv.fold_weights), label="training")
    ax.errorbar(
        cv.alphas,
        cv.mean_loss,
        cv.std_error,
        fmt=".-",
        markersize=3,
        ecolor="0.75",
        label="held out",
    )
    for name, style in ("alpha_min", "--"), ("alpha_1se", ":"):
        alpha = getattr(cv, name)
        ax.axvline(
            alpha, color="black", linestyle=style, linewidth=1, label=f"{name} = {alpha:.3g}"
        )
    ax.set_ylabel(cv.loss_name)
    ax.legend()
    return ax


def _alpha_axes(path: Path, ax: Any) -> Any:
    """Alpha falls to the right on a log scale, under the counts of non-zero coefficients."""
    if ax is None:
        ax = plt.subplots(layout="constrained")[1]
    positive = path.alphas[path.alphas > 0]
    if len(positive) == len(path):
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=positive.min(initial=1.0))
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")
    marks = np.unique(np.linspace(0, len(path) - 1, 8).round().astype(int))
    top = ax.secondary_xaxis("top", xlabel="non-zero coefficients")
    top.set_xticks(path.alphas[marks], path.n_nonzero[marks])
    top.tick_params(which="minor", top=False, labeltop=False)
    return ax
