import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference, run_glmnet, simulate
from sklearn import metrics
from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit

import riata
from riata._models.options import Settings
from riata._problem.data import Data
from riata._tuning.folds import make_splits
from riata._tuning.relaxing import relax

KINDS = ["gaussian", "multitask", "binomial", "poisson", "multinomial", "huber", "tweedie", "cox"]


def refit_by_hand(X, y, train, alphas, **options):
    rows = {k: v[train] for k, v in options.items() if k in ("sample_weight", "offset")}
    return riata.path(X[train], y[train], alphas=alphas, **{**options, **rows})


@pytest.mark.parametrize("storage", [np.array, np.asfortranarray, sp.csc_array])
@pytest.mark.parametrize("shape", [(600, 8), (45, 70)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_losses_equal_separate_fits_on_the_training_rows(kind, intercept, shape, storage):
    X, y, named = simulate(kind, *shape)
    family = riata.Huber(1.345) if kind == "huber" else named  # the reference's delta
    rng, folds = np.random.default_rng(0), np.arange(len(y)) % 3
    X[:, 0] += 50
    X[folds != 1, 1] = 0  # constant in one training set
    weight, offset = rng.integers(0, 3, len(y)) + 0.0, rng.standard_normal(len(y)) / 3
    weight[:3] = 1
    options = dict(family=family, standardize=True, fit_intercept=intercept, l1_ratio=0.9)
    options.update(sample_weight=weight, offset=offset)
    cv = riata.cross_validate(storage(X), y, cv=folds, alphas=30, alpha_min_ratio=0.05, **options)
    assert_allclose(
        cv.path.coef.toarray(), riata.path(X, y, cv.alphas, **options).coef.toarray(), atol=1e-6
    )
    for fold in range(3):
        path = refit_by_hand(X, y, folds != fold, cv.alphas, **options)

        def total(rows, path=path):
            judge = Reference(X, y, family=named, sample_weight=weight * rows, offset=offset)
            return (
                weight
                @ rows
                * np.array([2 * judge.objective(f.coef, f.intercept, 0) for f in path])
            )

        train, test = folds != fold, folds == fold
        held_out = total(train | test) - total(train) if kind == "cox" else total(test)
        assert_allclose(cv.loss[fold], held_out / (weight @ test), rtol=1e-5)
        assert_allclose(cv.train_loss[fold], total(train) / (weight @ train), rtol=1e-5)
    shares = np.bincount(folds, weight)
    assert_allclose(cv.mean_loss, np.average(cv.loss, axis=0, weights=shares))


@pytest.mark.parametrize(
    ("kind", "scoring", "metric", "prediction"),
    [
        ("gaussian", "mse", metrics.mean_squared_error, "response"),
        ("multitask", "mse", metrics.mean_squared_error, "response"),
        ("gaussian", "rmse", metrics.root_mean_squared_error, "response"),
        ("poisson", "mae", metrics.mean_absolute_error, "response"),
        ("poisson", "deviance", metrics.mean_poisson_deviance, "response"),
        ("binomial", "error", metrics.zero_one_loss, "class"),
        ("multinomial", "error", metrics.zero_one_loss, "class"),
        ("binomial", "auc", lambda *a, **k: 1 - metrics.roc_auc_score(*a, **k), "link"),
        ("multinomial", metrics.log_loss, metrics.log_loss, "response"),
    ],
)
def test_scoring(kind, scoring, metric, prediction):
    X, y, family = simulate(kind, 120)
    options = dict(family=family, sample_weight=np.random.default_rng(0).uniform(1, 3, 120))
    train, test = np.arange(80), np.arange(80, 120)
    cv = riata.cross_validate(X, y, [(train, test)], scoring=scoring, alphas=8, **options)
    path = refit_by_hand(X, y, train, cv.alphas, **options)
    for rows, losses in (test, cv.loss), (train, cv.train_loss):
        weight = options["sample_weight"][rows]
        right = [
            metric(y[rows], f.predict(X[rows], kind=prediction), sample_weight=weight) for f in path
        ]
        assert_allclose(losses[0], right, rtol=1e-6)
    assert cv.alpha_1se == cv.alpha_min


def test_one_standard_error_rule():
    cv = riata.cross_validate(*simulate()[:2], cv=6)
    mean, error = cv.loss.mean(axis=0), cv.loss.std(axis=0, ddof=1) / np.sqrt(6)
    assert_allclose(cv.std_error, error)
    assert cv.best.alpha == cv.alpha_min == cv.alphas[mean.argmin()]
    assert cv.best_1se.alpha == cv.alphas[mean <= mean.min() + error[mean.argmin()]].max()
    assert repr(pickle.loads(pickle.dumps(cv))) == repr(cv)


def test_splitters_and_groups():
    X, y, _ = simulate()
    groups, seen = np.arange(60) // 6, []
    for splitter in GroupKFold(3), ShuffleSplit(3, train_size=0.5, random_state=0):
        given = groups if isinstance(splitter, GroupKFold) else None
        pairs = riata.cross_validate(X, y, splitter.split(X, y, given), alphas=5)
        assert_array_equal(riata.cross_validate(X, y, splitter, given, alphas=5).loss, pairs.loss)
    riata.cross_validate(X, groups, 5, groups, lambda y, _: seen.append(y) or 0, alphas=1)
    assert all(set(np.bincount(rows)) <= {0, 6} for rows in seen) and len(seen) == 10


def test_folds_are_stratified_and_seeded():
    X, y, seen = simulate()[0], np.arange(60) < 10, []
    riata.cross_validate(
        X, y, scoring=lambda y, _: seen.append(y.mean()) or 0, alphas=1, family="binomial"
    )
    assert_allclose(seen, 1 / 6)
    first, again, other = (
        riata.cross_validate(X, X[:, 0], alphas=3, random_state=s) for s in (None, None, 1)
    )
    assert (first.loss == again.loss).all() and (first.loss != other.loss).any()


@pytest.mark.parametrize("shape", [(9000, 40), (100, 600)])
@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_any_thread_count_gives_identical_results(kind, shape):
    X, y, family = simulate(kind, *shape)
    one, three = (riata.cross_validate(X, y, family=family, alphas=20, n_threads=n) for n in (1, 3))
    assert_array_equal(one.loss, three.loss)
    assert_array_equal(one.path.coef.toarray(), three.path.coef.toarray())


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_a_fold_may_hold_the_only_rare_row(family):
    X = simulate()[0]
    y = np.r_[2, np.arange(59) % 2] if family == "multinomial" else np.arange(60) == 0
    cv = riata.cross_validate(X, y, np.arange(60) % 3, family=family, alphas=5, alpha_min_ratio=0.1)
    assert np.isfinite(cv.loss).all()
    assert family == "multinomial" or np.ptp(cv.loss[0]) < 1e-9


def test_folds_without_weight_or_an_auc_are_left_out():
    X, y, family = simulate("binomial")
    folds = np.where(np.arange(60) < 10, 0, 1 + np.arange(60) % 2)
    cv = riata.cross_validate(X, y, folds, sample_weight=folds > 0, alphas=5)
    assert np.isnan(cv.loss[0]).all() and np.isfinite(cv.mean_loss).all()
    cv = riata.cross_validate(X, y * (folds > 0), folds, scoring="auc", family=family, alphas=5)
    assert_allclose(cv.mean_loss, cv.loss[1:].mean(axis=0))


def test_several_l1_ratios():
    X, y, _ = simulate()
    cv = riata.cross_validate(X, y, l1_ratio=[0, 0.5, 1])
    alone = [riata.cross_validate(X, y, l1_ratio=ratio) for ratio in (0, 0.5, 1)]
    assert cv.l1_ratio == min(alone, key=lambda one: one.mean_loss.min()).l1_ratio
    for attached, one in zip(cv.alternatives, alone, strict=True):
        assert_allclose(attached.loss, one.loss)


@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_early_stopping(kind):
    X, y, family = simulate(kind, 100, 150)
    full, short = (riata.cross_validate(X, y, family=family, patience=k) for k in (None, 5))
    assert len(short.alphas) == short.index_min + 6 < 100
    assert_allclose(short.loss, full.loss[:, : len(short.alphas)], rtol=1e-6)
    path = riata.path(X[:70], y[:70], family=family, validation=(X[70:], y[70:]), patience=5)
    assert len(path) == path.validation_loss.argmin() + 6
    judge = Reference(X[70:], y[70:], family=family)
    assert_allclose(
        path.validation_loss.min(), 2 * judge.objective(path.best.coef, path.best.intercept, 0)
    )


def test_max_nonzero_ends_the_grid():
    X, y, _ = simulate()
    cv = riata.cross_validate(X, y, max_nonzero=3)
    assert cv.path.n_nonzero.max() <= 3 and cv.loss.shape == (
        5,
        len(riata.path(X, y, max_nonzero=3)),
    )


def test_only_a_default_grid_is_extended():
    X = simulate()[0]
    y = X[:, 0] - X[:, 1]
    cv = riata.cross_validate(X, y)
    assert cv.at_edge and "last alpha won" in repr(cv)
    assert_allclose(cv.alphas[-1] / cv.alphas[0], 1e-6)
    assert_allclose(cv.loss, riata.cross_validate(X, y, alphas=cv.alphas).loss, atol=1e-12)
    for shaped in {"alphas": 100}, {"alpha_min_ratio": 1e-4}:
        assert len(riata.cross_validate(X, y, **shaped).alphas) == 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 61}, "only 60 rows"),
        ({"cv": [0, 1]}, "2 labels"),
        ({"cv": np.zeros(60)}, "two different"),
        ({"cv": [([0], [60])]}, "out of range"),
        ({"cv": [([], [1])]}, "empty"),
        ({"cv": 2.5}, "cv must be"),
        ({"scoring": "auc"}, "classes"),
        ({"scoring": "r2"}, "scoring must be"),
        ({"patience": 0}, "patience"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        riata.cross_validate(*simulate()[:2], **arguments)


CV_GLMNET = """
cv <- glmnet::cv.glmnet(d[, -(1:3)], d[, 1], weights = d[, 2], foldid = d[, 3], family = "%s",
                        lambda = 0.3 * 0.7^(0:11), thresh = 1e-14)
cat(format(c(cv$cvm, cv$cvsd, cv$lambda.min, cv$lambda.1se), digits = 12))
"""


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "poisson", "multinomial"])
def test_curves_match_cv_glmnet(kind, tmp_path):
    X, y, family = simulate(kind, 200)
    weight, folds = 1 + np.arange(200) % 3, 1 + np.arange(200) % 5
    theirs = run_glmnet(CV_GLMNET % family, np.c_[y, weight, folds, X], tmp_path)
    options = dict(family=family, sample_weight=weight, standardize=True)
    cv = riata.cross_validate(X, y, folds, alphas=0.3 * 0.7 ** np.arange(12), **options)
    ours = np.r_[cv.mean_loss, cv.std_error, cv.alpha_min, cv.alpha_1se]
    assert_allclose(ours, theirs, rtol=1e-4)


COX_GLMNET = """
cv <- glmnet::cv.glmnet(d[, -(1:4)], survival::Surv(d[, 1], d[, 2]), weights = d[, 3],
                        foldid = d[, 4], family = "cox", cox.ties = "breslow",
                        lambda = 0.2 * 0.7^(0:9), control = list(thresh = 1e-16))
cat(format(c(cv$cvm, cv$cvsd, cv$lambda.min), digits = 12))
"""


def test_cox_curves_match_cv_glmnet(tmp_path):
    X, y, _ = simulate("cox", 200)
    weight, folds = 1 + np.arange(200) % 3, 1 + np.arange(200) % 5
    theirs = run_glmnet(COX_GLMNET, np.c_[y[:, :2], weight, folds, X], tmp_path)
    options = dict(family="cox", sample_weight=weight, standardize=True)
    cv = riata.cross_validate(X, y[:, :2], folds, alphas=0.2 * 0.7 ** np.arange(10), **options)
    assert_allclose(np.r_[cv.mean_loss, cv.std_error, cv.alpha_min], theirs, rtol=1e-4)


@pytest.mark.parametrize("paired", [False, True])
def test_cox_folds_of_one_row_find_the_signal(paired):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 4))
    y = np.c_[rng.exponential(np.exp(-X[:, 0])), np.ones(100), np.arange(100) // 2 * paired]
    assert riata.cross_validate(X, y, 100, alphas=10, family="cox").best.coef[0] > 0.5
    with pytest.raises(ValueError, match="outlives"):
        riata.cross_validate(X, y, 100, scoring="concordance", alphas=2, family="cox")


def held_out_labels(y, n_folds, *arguments, **options):
    seen = []

    def record(y, _, sample_weight=None):
        seen.append(y)
        return 0.0

    X = np.random.default_rng(0).standard_normal((len(y), 2))
    riata.cross_validate(X, y, n_folds, *arguments, scoring=record, alphas=1, **options)
    return sorted(seen, key=len)[:n_folds]  # the training rows are more


@pytest.mark.parametrize("seed", range(5))
def test_grouped_folds_share_out_every_rare_class(seed):
    y = np.zeros((40, 4), int)
    y[:5, 0], y[3:11, 1] = 1, 2
    options = dict(family="multinomial", random_state=seed)
    folds = held_out_labels(y.ravel(), 5, np.arange(160) // 4, **options)
    assert all(set(labels) == {0, 1, 2} and 28 <= len(labels) <= 36 for labels in folds)


def test_shuffled_folds_all_hold_out_weight():
    X, y, _ = simulate()
    for groups in None, np.arange(60) // 2:
        cv = riata.cross_validate(X, y, 5, groups, sample_weight=np.arange(60) < 10, alphas=2)
        assert_allclose(cv.fold_weights, 0.2)


@pytest.mark.parametrize("folds", [2000, np.arange(2000), LeaveOneOut()])
def test_splits_take_memory_linear_in_the_rows(folds):
    X, y, _ = simulate(n=2000, p=3)
    data = Data.of(X, y, Settings())
    tracemalloc.start()
    splits = make_splits(folds, None, data, y, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 2000  # training sets in full would take 16,000 bytes a row
    assert sorted(np.concatenate(splits[7])) == sorted(splits.partition()) == list(range(2000))


def test_a_blend_without_a_refit_is_no_candidate(monkeypatch):
    X, y, _ = simulate()
    plain = riata.relaxed_lasso(X, y, [0, 1], alphas=12)
    calls = []

    def relax_and_fail(runner, path, blends):
        paths = relax(runner, path, blends)
        failing = {0: [2], 3: list(range(4, 12))}.get(len(calls), [])  # on all rows; in a fold
        calls.append(None)
        return [paths[0], replace(paths[1], converged=~np.isin(np.arange(12), failing))]

    monkeypatch.setattr("riata._tuning.search.relax", relax_and_fail)
    lasso, refit = riata.relaxed_lasso(X, y, [0, 1], alphas=12).alternatives
    assert_array_equal(lasso.loss, plain.alternatives[0].loss)
    assert np.flatnonzero(np.isfinite(refit.mean_loss)).tolist() == [0, 1, 3]
    assert {refit.index_min, refit.index_1se} <= {0, 1, 3}
