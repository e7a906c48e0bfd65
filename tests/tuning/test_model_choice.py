"""Information criteria, leave-one-out ridge, two-stage lassos, dropout and plots."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from reference import assert_optimal, simulate
from scipy.special import comb

import riata

matplotlib.use("Agg")


def test_criteria_of_the_lasso():
    X, y, _ = simulate()
    rated = riata.information_criteria(X, y, 10, ebic_gamma=0.5)
    misfit, k = 60 * np.log(((rated.path.predict(X).T - y) ** 2).mean(axis=1)), rated.path.n_nonzero
    assert_allclose(rated.aic, misfit + 2 * (k + 1))
    assert_allclose(rated.bic, misfit + np.log(60) * (k + 1))
    assert_allclose(rated.ebic, rated.bic + np.log(comb(12, k)))
    assert rated.best("aic").alpha == rated.path.alphas[rated.aic.argmin()]


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_degrees_of_freedom_are_the_divergence_of_the_fit(l1_ratio):
    X, y, _ = simulate(n=25, p=30)
    options = dict(l1_ratio=l1_ratio, standardize=True, penalty_factor=np.arange(30) / 15)
    fitted = riata.solve(X, y, 0.1, **options).predict(X)
    nudged = [riata.solve(X, y + 1e-6 * e, 0.1, **options).predict(X) @ e for e in np.eye(25)]
    rated = riata.information_criteria(X, y, [0.1], **options)
    assert_allclose(rated.df, (nudged - fitted).sum() / 1e-6, rtol=1e-4)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(30, 5), (20, 40)])
@pytest.mark.parametrize("kind", ["gaussian", "multitask"])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"sample_weight": "vary"}])
def test_leave_one_out_equals_a_fold_per_row(options, kind, shape, storage):
    X, y, _ = simulate(kind, *shape)
    if "sample_weight" in options:
        options = {"sample_weight": np.arange(len(y)) % 4}
    quick = riata.leave_one_out(storage(X), y, [3, 0.1, 1e-3], **options)
    slow = riata.cross_validate(X, y, np.arange(len(y)), alphas=quick.alphas, l1_ratio=0, **options)
    assert_allclose(quick.loss, slow.loss, rtol=1e-6)
    assert_allclose(quick.std_error, slow.std_error, rtol=1e-6)


@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_relaxed_lasso_blends_with_the_refit(kind):
    X, y, family = simulate(kind, 150)
    train, test = np.arange(100), np.arange(100, 150)
    cv = riata.relaxed_lasso(
        X, y, [0.25, 1], cv=[(train, test)], alphas=[0.05], family=family, scoring="mse"
    )

    def blended(rows):
        lasso = riata.solve(X[rows], y[rows], 0.05, family=family)
        refit = riata.solve(X[rows] * (lasso.coef != 0), y[rows], 0, family=family)
        return (
            0.25 * lasso.coef + 0.75 * refit.coef,
            0.25 * lasso.intercept + 0.75 * refit.intercept,
        )

    relaxed = next(one for one in cv.alternatives if one.blend == 0.25)
    assert_allclose(relaxed.best.coef, blended(np.arange(150))[0], atol=1e-7)
    coef, intercept = blended(train)
    predicted = cv.path.family.mean(X[test] @ coef + intercept)
    assert_allclose(relaxed.loss[0, 0], np.mean((predicted - y[test]) ** 2))
    assert cv.mean_loss.min() == min(one.mean_loss.min() for one in cv.alternatives)


def test_adaptive_lasso_weights_by_a_ridge_fit():
    X, y, _ = simulate(n=100)
    ridge = riata.cross_validate(X, y, l1_ratio=0).best
    assert_optimal(riata.adaptive_lasso(X, y, power=2).best, X, y, penalty_factor=ridge.coef**-2.0)


@pytest.mark.parametrize("storage", [np.array, sp.csc_array])
@pytest.mark.parametrize("shape", [(4000, 12), (30, 60)])
@pytest.mark.parametrize("extra", [{}, {"standardize": True}, {"feature_groups": 3}])
def test_dropout_is_an_extra_ridge(extra, shape, storage):
    X, y, _ = simulate(n=shape[0], p=shape[1])
    X[:, 0] += 40
    if "feature_groups" in extra:
        extra = {"feature_groups": np.arange(shape[1]) // 3}
    for fit in riata.path(storage(X), y, [*np.geomspace(1, 0.01, 20), 0], dropout=0.3, **extra):
        assert_optimal(fit, X, y, within=1e-7, dropout=0.3, **extra)


def test_dropout_by_simulation():
    X, y, _ = simulate(n=40, p=4)
    copies = np.tile(X, (20_000, 1))
    dropped = copies * (np.random.default_rng(0).random(copies.shape) > 0.4) / 0.6
    simulated, exact = (
        riata.solve(dropped, np.tile(y, 20_000), 0.02),
        riata.solve(X, y, 0.02, dropout=0.4),
    )
    assert_allclose(simulated.coef, exact.coef, atol=0.01)
    assert abs(riata.solve(X, y, 0.02).coef - exact.coef).max() > 0.1


@pytest.mark.parametrize("kind", ["gaussian", "multinomial"])
def test_plots_name_what_they_show(kind):
    X, y, family = simulate(kind)
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    cv = riata.cross_validate(frame, y, family=family, alphas=10, alpha_min_ratio=0.01)
    left, right = Figure().subplots(1, 2)
    assert cv.path.plot(left, n_labels=3) is left and cv.plot(right) is right
    left.figure.draw_without_rendering()
    largest = frame.columns[
        (abs(cv.path.coef).max(axis=0).toarray().reshape(-1, 12) * X.std(0)).argmax() % 12
    ]
    assert left.get_legend_handles_labels()[1][0].startswith(largest)
    assert {"training", "held out"} < set(right.get_legend_handles_labels()[1])


def test_progress_bar(capsys):
    riata.path(*simulate()[:2], alphas=7, progress=True)
    assert "7/7" in capsys.readouterr().err
    riata.cross_validate(*simulate()[:2], alphas=7, progress=True)
    assert "42/42" in capsys.readouterr().err
