"""The ratio chart, and error against time."""

import numpy as np
from matplotlib.figure import Figure


def draw_ratios(ratios, file):
    """`ratios` maps each problem to its (equal accuracy, default tolerance) pair."""
    names = sorted(ratios, key=ratios.get)
    tuned, default = np.transpose([ratios[name] for name in names])
    figure = Figure((6.5, 1.2 + 0.22 * len(names)), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, tuned - 1, left=1, label="at equal accuracy")
    ax.plot(default, names, "k|", markersize=9, label="at riata's default tolerance")
    ax.set_xscale("log")
    ax.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    ax.tick_params(which="minor", labelbottom=False)
    ax.set_xlabel("the fastest peer's time over riata's")
    ax.margins(y=0.01)
    ax.legend(loc="lower right")
    figure.savefig(file, dpi=90)


def draw_curves(results, target, file):
    n_columns = min(len(results), 3)
    n_rows = -(-len(results) // n_columns)
    figure = Figure((4.2 * n_columns, 3.2 * n_rows), layout="constrained")
    for place, (name, outcomes) in enumerate(results.items(), 1):
        ax = figure.add_subplot(n_rows, n_columns, place, title=name)
        for solver, outcome in outcomes.items():
            if outcome.curve:
                seconds, error = np.transpose(outcome.curve)
                ax.loglog(seconds, error.clip(1e-12), ".-", label=solver)
        ax.axhline(target, color="black", linewidth=0.5)
        ax.set(xlabel="seconds", ylabel="excess over the null objective")
        ax.tick_params(which="minor", labelbottom=False)
        ax.legend(fontsize="small")
    figure.savefig(file, dpi=90)
