"""The estimators give their namesakes' models, and keep the habits that callers rely on."""

import inspect
import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from reference import generic, orthogonal, simulate
from sklearn import linear_model, svm
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import d2_tweedie_score, get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object

import riata
from riata import estimators

X, REAL, _rng = generic(3)
WEIGHT = _rng.uniform(0.5, 3, 40)
TARGETS = {
    "real": REAL,
    "column": REAL[:, None],
    "matrix": np.c_[REAL, X[:, 3] + _rng.standard_normal(40), _rng.standard_normal(40)],
    "binary": np.where(REAL + 2 * _rng.standard_normal(40) > 1, "yes", "no"),
    "classes": np.digitize(REAL + _rng.standard_normal(40), [-1, 1]),
    "counts": _rng.poisson(np.exp(REAL / 3)),
}
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
SAGA = {"solver": "saga", "random_state": 0, **TIGHT}
LOGISTIC_CV = {"alphas": [1, 100, 0.03], "scoring": "neg_log_loss", **NEWTON}
SVC = {"fit_intercept": False, "dual": False, "C": 0.3, **TIGHT}
BY_C = {"alphas": 10, "Cs": [1, 0.01, 30]}
NAMESAKES = [
    ("Lasso", "real", {"alpha": 0.1, **TIGHT}),
    ("Lasso", "column", {"alpha": 0.1, **TIGHT}),
    ("Lasso", "matrix", {"alpha": 0.1, "positive": True, **TIGHT}),
    ("ElasticNet", "real", {"alpha": 0.1, "fit_intercept": False, **TIGHT}),
    ("MultiTaskLasso", "matrix", {"alpha": 0.2, **TIGHT}),
    ("MultiTaskElasticNet", "matrix", {"alpha": 0.2, **TIGHT}),
    ("LassoCV", "real", {"cv": 7, **TIGHT}),
    ("ElasticNetCV", "real", {"l1_ratio": [0.2, 0.9], "alphas": 12, **TIGHT}),
    ("ElasticNetCV", "real", {"l1_ratio": [0.2, 0.9], "alphas": [0.1, 1, 0.01], **TIGHT}),
    ("MultiTaskLassoCV", "matrix", {"alphas": 30, **TIGHT}),
    ("MultiTaskElasticNetCV", "matrix", {"alphas": 30, **TIGHT}),
    ("Ridge", "real", {"alpha": 7}),
    ("Ridge", "column", {}),
    ("Ridge", "matrix", {"alpha": np.array([1, 10, 100])}),
    ("RidgeCV", "real", {"store_cv_results": True}),
    ("RidgeCV", "column", {"fit_intercept": False}),
    ("RidgeCV", "matrix", {"alpha_per_target": True, "store_cv_results": True}),
    ("RidgeCV", "matrix", {"alpha_per_target": True, "scoring": "r2"}),
    ("RidgeCV", "matrix", {"scoring": "neg_mean_absolute_error", "store_cv_results": True}),
    ("RidgeCV", "real", {"cv": 3, "alphas": [5, 0.3, 50]}),
    ("RidgeCV", "matrix", {"cv": 3, "scoring": "neg_mean_squared_error"}),
    ("LogisticRegression", "binary", {"C": 0.3, "class_weight": "balanced", **NEWTON}),
    ("LogisticRegression", "binary", {"C": np.inf, **NEWTON}),
    ("LogisticRegression", "binary", {"l1_ratio": 0.5, "class_weight": {"no": 3}, **SAGA}),
    ("LogisticRegression", "classes", {"C": 0.3, **NEWTON}),
    ("LogisticRegression", "classes", {"alpha": 4, **NEWTON}),
    ("LogisticRegressionCV", "binary", {**LOGISTIC_CV, "refit": False}),
    ("LogisticRegressionCV", "binary", {**LOGISTIC_CV, **BY_C, "refit": False}),
    ("LogisticRegressionCV", "binary", {**LOGISTIC_CV, "class_weight": "balanced"}),
    ("LogisticRegressionCV", "classes", {**LOGISTIC_CV, **BY_C, "cv": 3}),
    ("LogisticRegressionCV", "classes", {**LOGISTIC_CV, "class_weight": {0: 5}, "scoring": None}),
    ("LogisticRegressionCV", "classes", {**LOGISTIC_CV, "alphas": [0.01, 0.02], "scoring": "warn"}),
    ("LinearSVC", "binary", {"class_weight": {"no": 3}, **SVC}),
    ("LinearSVC", "classes", {"class_weight": "balanced", **SVC}),
    ("PoissonRegressor", "counts", {"alpha": 0.2, **NEWTON}),
]
OWN_VALUES = {"n_iter_", "dual_gap_", "eps_", "solver_"}
THEIRS = {
    name: getattr(module, name)
    for module in (linear_model, svm)
    for name in estimators.__all__
    if hasattr(module, name)
}


def fitted_attributes(model):
    return {
        key for key in dir(model) if key.endswith("_") and key[0] != "_" and hasattr(model, key)
    }


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(("name", "target", "params"), NAMESAKES)
def test_same_model_as_the_namesake(name, target, params, weight):
    y = TARGETS[target]
    ours = getattr(riata, name)(**params).fit(X, y, sample_weight=weight)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = THEIRS[name](**params).fit(X, y, sample_weight=weight)
        fitted = {key: getattr(theirs, key) for key in fitted_attributes(theirs)}
    assert fitted.keys() <= fitted_attributes(ours)
    for key in fitted.keys() - OWN_VALUES - {"classes_"}:
        found, expected = getattr(ours, key), fitted[key]
        if sp.issparse(expected):
            assert type(found) is type(expected)
            found, expected = found.toarray(), expected.toarray()
        if (name, key) == ("LinearSVC", "intercept_"):  # without an intercept, theirs is one 0
            expected = np.broadcast_to(expected, len(theirs.coef_))
        assert np.shape(found) == np.shape(expected), key
        assert_allclose(found, expected, atol=1e-6, err_msg=key)
    assert ours.predict(X).shape == theirs.predict(X).shape
    assert_allclose(
        ours.score(X, y, sample_weight=weight), theirs.score(X, y, sample_weight=weight)
    )
    if is_classifier(theirs):
        assert_array_equal(ours.predict(X), theirs.predict(X))
    if hasattr(theirs, "predict_proba"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_every_namesake_is_compared():
    assert {name for name, _, _ in NAMESAKES} | {"enet_path", "lasso_path"} == THEIRS.keys()


def assert_takes_the_same_calls(ours, theirs, may_add_positions=False):
    ours, theirs = (inspect.signature(call).parameters for call in (ours, theirs))
    for key, parameter in theirs.items():
        assert key in ours
        is_count = (key, parameter.default) == ("alphas", "warn")  # by which their paths mean 100
        assert ours[key].default == (100 if is_count else parameter.default), key
        if not (may_add_positions and parameter.kind is parameter.KEYWORD_ONLY):
            assert ours[key].kind == parameter.kind, key
    positional = [key for key, p in theirs.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert list(ours)[: len(positional)] == positional


@pytest.mark.parametrize("name", THEIRS)
def test_same_signatures(name):
    ours, theirs = getattr(riata, name), THEIRS[name]
    assert_takes_the_same_calls(ours, theirs)
    for key, method in inspect.getmembers(theirs, inspect.isfunction):
        # Their MultiTask classes inherit a request for a parameter that their fit lacks.
        if key[0] != "_" and (name[:5], key) != ("Multi", "set_fit_request"):
            assert_takes_the_same_calls(getattr(ours, key), method, may_add_positions=True)


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("name", [name for name in THEIRS if name[0].isupper()])
def test_weights_are_requested_wherever_theirs_are(name, auto):
    # Their MultiTaskLasso and MultiTaskElasticNet cannot report their routing.
    theirs = THEIRS[name if name.endswith("CV") else name.removeprefix("MultiTask")]
    with sklearn.config_context(enable_metadata_routing=True, enable_metadata_auto_requests=auto):
        ours, theirs = (get_routing_for_object(make()) for make in (getattr(riata, name), theirs))
        for method in "fit", "score":
            expected = theirs.consumes(method, ["sample_weight"])
            if (name, method, auto) != ("RidgeCV", "fit", False):  # their default scorer asks
                assert ours.consumes(method, ["sample_weight"]) == expected
            assert expected or not auto


@pytest.mark.parametrize("target", ["real", "matrix"])
@pytest.mark.parametrize("precompute", ["auto", X.T @ X], ids=["rows", "gram"])
@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_same_path_as_the_namesake(name, precompute, target):
    y = TARGETS[target]
    ours = getattr(riata, name)(X, y, alphas=20, precompute=precompute)
    theirs = getattr(linear_model, name)(X, y, alphas=20, **TIGHT)
    for mine, other in zip(ours, theirs, strict=True):
        assert_allclose(mine, other, atol=1e-6)


def test_default_scores_are_weighted_accuracies():
    model = riata.LogisticRegressionCV(Cs=4, l1_ratios=[0, 1], class_weight={0: 5})
    default = model.fit(X, TARGETS["classes"], WEIGHT).scores_
    named = (
        model.set_params(scoring=get_scorer("accuracy")).fit(X, TARGETS["classes"], WEIGHT).scores_
    )
    assert_allclose(default, named)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_matrix, pd.DataFrame])
def test_hard_cases_at_default_settings(form):
    def check(model, X, y, coef, **keywords):
        assert_allclose(model.fit(form(X), y, **keywords).coef_.ravel(), coef, atol=1e-6)
        return model

    for c in 1e-8, 1e8:
        A, y, _ = generic(0)
        coef = riata.Lasso(0.1 * c).fit(form(A), y * c).coef_ / c
        assert_allclose(coef, [1.924837, -1.010875, 0.499037, 0, 0, 0], atol=1e-6)
    rng = np.random.default_rng(1)
    A = rng.standard_normal((40, 1)) + 0.02 * rng.standard_normal((40, 4))
    y = A @ [3, -2, 1, 0] + 0.01 * rng.standard_normal(40)
    for model in riata.Lasso(1e-5), riata.LassoCV(alphas=[1e-5]), riata.GroupLasso(1e-5):
        check(model, A, y, [2.928177, -1.990992, 1.065171, -0.002121])
    A, y = rng.standard_normal((50, 100)), rng.standard_normal(50)
    assert np.count_nonzero(riata.Lasso(riata.alpha_max(A, y) / 1e6).fit(form(A), y).coef_) <= 49
    A, y, _ = generic(2)
    check(riata.Lasso(0), A, y, [2.021046, -0.930689, 0.603758, 0.032625, 0.064233, -0.104537])
    check(riata.Ridge(20), A, y, [1.266693, -0.681120, 0.350702, 0.018698, 0.148922, -0.181478])
    assert np.isfinite(riata.ElasticNetCV(l1_ratio=0).fit(form(A), y).alphas_).all()
    A, y, rng = generic(4)
    weight = rng.integers(0, 4, 40) * 1e12
    check(riata.Lasso(0.1), A, y, [1.845286, -0.718077, 0.435573, 0, 0, 0], sample_weight=weight)
    check(riata.Lasso(0.25, penalty_factor=[1, 0, np.inf, 1]), *orthogonal(), [1.75, -1, 0, 0])
    A, y = np.random.default_rng(5).standard_normal((50, 3)) + 2, np.arange(50) < 5
    model = check(riata.LogisticRegression(C=1 / (50 * 0.0235), l1_ratio=1), A, y, 0)
    assert_allclose(model.intercept_, np.log(1 / 9))
    x = np.repeat([0.0, 1.0], 20)
    check(riata.PoissonRegressor(alpha=0.5, l1_ratio=1), np.c_[x], np.where(x, 2e5, 2), 11.107455)
    x = np.tile([-1.0, 1.0], 10)
    check(riata.LogisticRegression(C=1e6 / 20, l1_ratio=1), np.c_[x], x > 0, 13.815510)
    with pytest.warns(ConvergenceWarning, match="separate"):
        riata.LogisticRegression(C=np.inf).fit(form(np.c_[x]), x > 0)


CLASSES = [name for name in estimators.__all__ if name[0].isupper()]


def target_for(name):
    kinds = {"Multi": "matrix", "Logis": "binary", "Linea": "binary", "Poiss": "counts"}
    return TARGETS[kinds.get(name[:5], "real")]


@pytest.mark.parametrize("name", CLASSES)
def test_float32_in_float32_out_and_plain_attributes(name):
    single = X.astype(np.float32)
    for data in single, sp.csr_array(single), pd.DataFrame(single), pl.DataFrame(single):
        model = pickle.loads(pickle.dumps(getattr(riata, name)().fit(data, target_for(name))))
        predict = getattr(
            model, "predict_proba", getattr(model, "decision_function", model.predict)
        )
        assert model.coef_.dtype == model.intercept_.dtype == predict(data).dtype == np.float32
    own = {key for key, value in vars(model).items() if type(value).__module__.startswith("riata")}
    assert own == ({"family_"} if name.startswith("GLM") else set())
    model.fit((X > 0).astype(np.int8), target_for(name))
    assert model.coef_.dtype == np.float64 and model.coef_.flags.writeable


@pytest.mark.parametrize("name", sorted(set(CLASSES) - {"Ridge", "RidgeCV"}))
def test_stopping_short_warns_once_at_the_call(name):
    model = getattr(riata, name)(max_iter=1, tol=0)
    if "alpha" in model.get_params():
        model.set_params(alpha=1e-3)
    wide = X[:, :1] + 0.1 * np.random.default_rng(0).standard_normal((40, 90))
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        model.fit(wide, target_for(name))
    assert {warning.filename for warning in caught} == {__file__}
    assert len(caught) == (2 if name == "LogisticRegressionCV" else 1)  # its refit is apart
    assert issubclass(caught[0].category, riata.ConvergenceWarning)


def test_default_limits_are_riatas_own():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((60, 1)) + 0.05 * rng.standard_normal((60, 150))
    Y = rng.standard_normal((60, 2))
    model, fit = riata.MultiTaskLasso(1e-4).fit(A, Y), riata.solve(A, Y, 1e-4)
    assert model.n_iter_ == fit.n_iter and model.dual_gap_ <= 1e-6 * fit.objective
    assert_array_equal(model.coef_, fit.coef)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (riata.Lasso(0.1), "real"),
        (riata.Lasso(0.1), "matrix"),
        (riata.MultiTaskLasso(0.1), "matrix"),
        (riata.LogisticRegression(fit_intercept=False), "binary"),
    ],
)
def test_warm_start_honours_an_assigned_coef(model, target):
    y = TARGETS[target]
    solution = clone(model).fit(X, y).coef_
    warm = clone(model).set_params(warm_start=True, max_iter=0)
    warm.coef_ = start = solution.copy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warm.fit(X, y)
    assert_allclose(warm.coef_, solution, atol=1e-9)
    assert warm.coef_ is not start


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
def test_precompute_changes_nothing(form, fit_intercept, centred, dtype):
    A = X - centred * np.average(X, axis=0, weights=WEIGHT)
    gram = (A.T * WEIGHT / WEIGHT.mean() @ A).astype(dtype)
    model = riata.Lasso(0.1, fit_intercept=fit_intercept)
    is_wasted = fit_intercept and not centred
    with pytest.warns(UserWarning, match="precompute is not used") if is_wasted else nullcontext():
        given = clone(model).set_params(precompute=gram).fit(form(A), REAL, WEIGHT)
    assert_allclose(given.predict(A), model.fit(A, REAL, WEIGHT).predict(A), atol=1e-10)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (riata.Lasso(-1), "alpha"),
        (riata.Lasso(tol=-1), "tol"),
        (riata.Lasso(max_iter=1.5), "max_iter"),
        (riata.Lasso(positive="yes"), "positive"),
        (riata.Lasso(precompute=np.eye(5)), "precompute"),
        (riata.Lasso(precompute=np.eye(6), fit_intercept=False), "not the Gram matrix"),
        (riata.Ridge(-1), "alpha"),
        (riata.Ridge([1, 2]), "alpha"),
        (riata.RidgeCV([0, 1]), "alphas"),
        (riata.RidgeCV(cv=3, store_cv_results=True), "cv=None"),
        (riata.LassoCV(alphas=[1, -1]), "alphas"),
        (riata.LassoCV(rule="2se"), "rule"),
        (riata.LassoCV(n_jobs=0), "n_jobs"),
        (riata.MultiTaskLasso(), "each task"),
        (riata.LogisticRegression(C=0), "C must"),
        (riata.LogisticRegression(class_weight={0: -1}), "class_weight"),
        (riata.LogisticRegressionCV(Cs=[1, -1]), "Cs"),
        (riata.LogisticRegressionCV(use_legacy_attributes="yes"), "use_legacy_attributes"),
        (riata.LogisticRegression(alpha=-1), "alpha"),
        (riata.LogisticRegression(alpha=2, C=1), "not both"),
        (riata.LogisticRegression(l1_ratio=None), "l1_ratio"),
        (riata.LogisticRegression(class_weight={0: 0, 1: 0, 2: 0}), "class_weight"),
        (riata.LogisticRegressionCV(alphas=[1, np.inf]), "alphas"),
        (riata.LogisticRegressionCV(alphas=5, Cs=10), "not both"),
        (riata.LogisticRegressionCV(alphas=np.array([10]), Cs=np.ones(2)), "not both"),
        (riata.ElasticNet(l1_ratio=None), "l1_ratio"),
        (riata.Ridge(fit_intercept=None), "fit_intercept"),
        (riata.GLMCV(alphas=[1], eps=0.1), "alphas were given"),
        (riata.GLM(family="normal"), "family"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, TARGETS["classes"])


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, pd.NA, "text", 1j])
def test_bad_values_are_refused(bad):
    model, spoiled = riata.Lasso().fit(X, REAL), X.tolist()
    spoiled[3][2] = bad
    for call in model.predict, lambda A: model.fit(A, REAL):
        with pytest.raises(ValueError, match=r"^X "):
            call(spoiled)


def test_extra_keywords_reach_the_solver():
    extra = {"penalty_factor": [2, 1, 0, 1, 1, 1], "standardize": True, "upper": 0.4, "lower": -0.2}
    for model, target, alpha, options in [
        (riata.Lasso(0.1), "real", 0.1, {}),
        (riata.LassoCV(alphas=[0.1]), "real", 0.1, {}),
        (riata.Ridge(4), "real", 0.1, {"l1_ratio": 0}),
        (riata.LogisticRegression(C=1, l1_ratio=1), "binary", 1 / 40, {"family": "binomial"}),
        (riata.PoissonRegressor(alpha=0.1, l1_ratio=1), "counts", 0.1, {"family": "poisson"}),
    ]:
        fit = riata.solve(X, TARGETS[target], alpha, **options, **extra)
        assert_allclose(model.set_params(**extra).fit(X, TARGETS[target]).coef_.ravel(), fit.coef)
    groups = list("aabbcc")
    grouped = riata.GroupLasso(0.5, feature_groups=groups).fit(X, REAL)
    assert_allclose(grouped.coef_, riata.solve(X, REAL, 0.5, feature_groups=groups).coef)


def test_one_standard_error_rule():
    search = riata.cross_validate(X, REAL, KFold(5), alpha_min_ratio=1e-3)
    model = riata.LassoCV(rule="1se").fit(X, REAL)
    assert model.alpha_ == search.alpha_1se > search.alpha_min
    assert_allclose(model.coef_, search.best_1se.coef)
    ridge = riata.RidgeCV(np.geomspace(0.01, 100, 20))
    assert ridge.fit(X, REAL).alpha_ < ridge.set_params(rule="1se").fit(X, REAL).alpha_
    logistic, y = riata.LogisticRegressionCV(Cs=30, scoring="neg_log_loss"), TARGETS["classes"]
    assert logistic.fit(X, y).C_ > logistic.set_params(rule="1se").fit(X, y).C_


@pytest.mark.parametrize(
    ("family", "target"),
    [
        ("gaussian", "matrix"),
        ("poisson", "counts"),
        ("binomial", "binary"),
        ("multinomial", "binary"),
        ("multinomial", "classes"),
    ],
)
def test_glm_is_solve_and_glmcv_is_cross_validate(family, target):
    y, offset = TARGETS[target], np.log(WEIGHT)
    search = riata.cross_validate(
        X, y, KFold(4), family=family, offset=offset, alphas=15, alpha_min_ratio=1e-3
    )
    chosen = riata.GLMCV(family=family, cv=KFold(4), alphas=15, eps=1e-3).fit(X, y, offset=offset)
    assert_allclose(chosen.loss_path_, search.loss.T)
    for model in chosen, riata.GLM(search.alpha_min, family=family).fit(X, y, offset=offset):
        if search.best.classes is None:
            assert is_regressor(model) and not hasattr(model, "predict_proba")
            assert_allclose(model.predict(X, offset), search.best.predict(X, offset), atol=1e-6)
            assert_allclose(model.score(X, y, offset=offset), search.best.deviance_ratio)
        else:
            assert is_classifier(model)
            assert_array_equal(model.predict(X, 0), search.best.predict(X, 0, kind="class"))
            last = search.best.predict(X, offset).reshape(40, -1)[:, -1]
            assert_allclose(model.predict_proba(X, offset)[:, -1], last, atol=1e-6)


def test_glm_takes_proportions():
    shares = 1 / (1 + np.exp(-X[:, 0]))
    model = riata.GLM(0, family="binomial").fit(X, shares)
    assert_allclose(model.predict_proba(X)[:, 1], shares, atol=1e-6)


def test_poisson_exposure_as_offset_equals_rates_with_weights():
    y = TARGETS["counts"]
    by_offset = riata.PoissonRegressor(alpha=0.1).fit(X, y, offset=np.log(WEIGHT))
    by_rate = riata.PoissonRegressor(alpha=0.1 / WEIGHT.mean()).fit(X, y / WEIGHT, WEIGHT)
    assert_allclose(by_offset.predict(X, np.log(WEIGHT)), by_rate.predict(X) * WEIGHT, rtol=1e-6)
    expected = d2_tweedie_score(y, by_offset.predict(X, 0), power=1)
    assert_allclose(by_offset.score(X, y, offset=0), expected)


def test_a_fold_may_lack_a_class():
    y = np.r_[2, np.arange(39) % 2]
    model = riata.LogisticRegressionCV(Cs=3, cv=KFold(4)).fit(X, y)
    assert np.isfinite(model.scores_).all() and model.coef_.shape == (3, 6)


def test_pipeline_and_grid_search_in_worker_processes():
    grid = {"lasso__alpha": [1e-3, 0.05, 1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, n_jobs=n_jobs).fit(X, REAL)
        for model, n_jobs in [(riata.Lasso(), 2), (linear_model.Lasso(**TIGHT), None)]
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_select_from_model_keeps_the_support():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    selector = SelectFromModel(riata.Lasso(0.2)).fit(frame, REAL)
    assert selector.get_feature_names_out().tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV", "LogisticRegressionCV", "GLMCV"])
def test_metadata_routing(name):
    y, groups, make = target_for(name), np.arange(40) % 8, getattr(riata, name)
    direct = make(cv=list(GroupKFold(4).split(X, y, groups))).fit(X, y, WEIGHT)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        make(cv=GroupKFold(4)).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(cv=GroupKFold(4)).set_fit_request(sample_weight=True)
        make_pipeline(model).fit(X, y, sample_weight=WEIGHT, groups=groups)
    assert_array_equal(model.coef_, direct.coef_)


def test_weights_are_routed_through_a_search():
    with sklearn.config_context(enable_metadata_routing=True):
        model = riata.Lasso().set_fit_request(sample_weight=True)
        search = GridSearchCV(model.set_score_request(sample_weight=True), {"alpha": [0.1]})
        search.fit(X, REAL, sample_weight=WEIGHT)
    assert_array_equal(search.best_estimator_.coef_, riata.Lasso(0.1).fit(X, REAL, WEIGHT).coef_)


@pytest.mark.parametrize(
    ("family", "y"),
    [
        (riata.Huber(0.5), REAL),
        ("gamma", np.exp(REAL / 3)),
        ("cox", np.c_[np.exp(-REAL), np.arange(40) % 4 > 0]),
        ("squared_hinge", TARGETS["binary"]),
    ],
)
def test_glm_takes_any_family(family, y):
    chosen = riata.GLMCV(family=family, alphas=10).fit(X, y)
    fit = riata.solve(X, y, chosen.alpha_, family=family)
    for model in chosen, clone(riata.GLM(chosen.alpha_, family=family)).fit(X, y):
        assert not hasattr(model, "predict_proba")
        if is_classifier(model):
            assert_array_equal(model.predict(X), fit.predict(X, kind="class"))
        else:
            assert_allclose(model.predict(X), fit.predict(X), rtol=1e-5)
            assert_allclose(model.score(X, y), fit.deviance_ratio, rtol=1e-5)


@pytest.mark.parametrize("name", CLASSES)
def test_untidy_read_only_input_is_left_alone(name):
    # Each row lists its columns twice, backwards, at half their value.
    parts = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(6)[::-1], 80), np.arange(41) * 12
    untidy, y, weight = sp.csr_array(parts, X.shape), target_for(name).copy(), WEIGHT.copy()
    for array in untidy.data, untidy.indices, untidy.indptr, y, weight:
        array.setflags(write=False)
    model = getattr(riata, name)()
    assert_allclose(clone(model).fit(untidy, y, weight).coef_, model.fit(X, y, weight).coef_, 1e-6)
    assert untidy.nnz == 2 * X.size


@pytest.mark.parametrize("model", [riata.GLM, riata.GLMCV])
def test_a_cox_estimators_hazard_is_relative_to_the_mean_row(model):
    X, y, _ = simulate("cox")
    X += 1e5
    fitted = model(family="cox").fit(X, y[:, :2])
    assert abs(X @ fitted.coef_).min() > 710  # whose exponential is out of range
    assert_allclose(fitted.predict(X), np.exp((X - X.mean(axis=0)) @ fitted.coef_))
