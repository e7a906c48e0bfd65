"""Programs written for scikit-learn, or for riata 0.1.0, get the model that they meant."""

import lzma
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax, xlogy
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.callback import FitCallback, ScoringMonitor
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import riata

_rng = np.random.default_rng(0)
X = _rng.standard_normal((120, 5))
ETA = X @ [2, -1, 0.3, 0, 0]
REAL = ETA + _rng.standard_normal(120)
TWO, THREE = (REAL > 0.5).astype(int), np.digitize(REAL, [-1, 1.5])
WORDS = np.array(["no", "yes"])[TWO]
WEIGHT = _rng.uniform(0.5, 3, 120)
OFFSET = _rng.uniform(-2, 2, 120)
COUNTS = _rng.poisson(np.exp(OFFSET + ETA / 4))
FRAME = pd.DataFrame(X, columns=list("abcde"))


def routing():
    return sklearn.config_context(enable_metadata_routing=True)


def test_a_search_over_c_is_one_over_its_inverse():
    by_c, by_alpha = (
        GridSearchCV(riata.LogisticRegression(), grid, scoring="neg_log_loss").fit(X, TWO)
        for grid in ({"C": [0.01, 1, 8]}, {"alpha": [100, 1, 0.125]})
    )
    assert_allclose(by_c.cv_results_["mean_test_score"], by_alpha.cv_results_["mean_test_score"])
    assert len(set(by_c.cv_results_["mean_test_score"])) == 3


def test_class_weights_are_not_metadata_that_must_be_requested():
    model = riata.LogisticRegression(class_weight="balanced")
    expected = clone(model).fit(X, THREE).coef_
    with routing():
        assert_array_equal(model.set_fit_request(sample_weight=False).fit(X, THREE).coef_, expected)


def test_a_path_takes_its_count_by_the_older_name():
    assert len(riata.lasso_path(X, REAL, n_alphas=7, early_stopping=False)[0]) == 7
    with pytest.raises(ValueError, match="not both"):
        riata.enet_path(X, REAL, n_alphas=7, alphas=[1])


@pytest.mark.parametrize(
    ("interface", "kind"), [("sparray", sp.csr_array), ("spmatrix", sp.csr_matrix)]
)
def test_sparsify_follows_the_sparse_interface(interface, kind):
    model = riata.LinearSVC("l1", "squared_hinge", C=0.02).fit(X, TWO)
    expected = model.decision_function(X)
    with sklearn.config_context(sparse_interface=interface):
        assert type(model.sparsify().coef_) is kind and model.coef_.nnz < 5
    assert_allclose(model.decision_function(X), expected)


class TestScorers:
    def scores(self, y, scoring, weight=None):
        return (
            riata.LogisticRegressionCV(alphas=[300, 1], scoring=scoring).fit(X, y, weight).scores_
        )

    @pytest.mark.parametrize("name", ["f1", "precision", "average_precision", "neg_brier_score"])
    @pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
    def test_the_second_class_is_positive_whatever_its_label(self, name):
        for y in WORDS, TWO + 1:
            assert_allclose(self.scores(y, name), self.scores(TWO, name))

    def test_a_named_positive_label_is_kept(self):
        scorer = metrics.make_scorer(metrics.f1_score, pos_label="no")
        model = riata.LogisticRegression()
        expected = cross_val_score(model, X, WORDS, cv=StratifiedKFold(), scoring=scorer)
        assert_allclose(self.scores(WORDS, scorer)[:, 0, 1], expected)
        assert "labels" not in repr(scorer)

    def test_a_fold_may_hold_out_no_row_of_a_class(self):
        y, splits = np.r_[2, 2, TWO[2:]], [(np.arange(80), np.arange(80, 120))]
        search = riata.LogisticRegressionCV(alphas=[1], cv=splits, scoring="neg_log_loss").fit(X, y)
        chance = riata.LogisticRegression().fit(X[:80], y[:80]).predict_proba(X[80:])
        assert_allclose(search.scores_, np.log(chance[np.arange(40), y[80:]]).mean(), rtol=1e-5)

    @pytest.mark.parametrize(
        "scoring",
        [
            metrics.make_scorer(lambda labels, predicted: -np.mean((labels - predicted) ** 2)),
            lambda model, X, y: -np.mean((y - model.predict(X)) ** 2),
        ],
    )
    @pytest.mark.parametrize(
        "model", [riata.LogisticRegressionCV(alphas=3), riata.RidgeCV(), riata.RidgeCV(cv=3)]
    )
    def test_one_that_takes_no_weights_scores_without_them(self, model, scoring):
        with pytest.warns(UserWarning, match="takes no sample_weight"):
            found = clone(model).set_params(scoring=scoring).fit(X, TWO, WEIGHT)
        with routing():
            declines = metrics.get_scorer("neg_mean_squared_error")
            declines.set_score_request(sample_weight=False)
            expected = clone(model).set_params(scoring=declines).fit(X, TWO, WEIGHT)
        key = "scores_" if hasattr(found, "scores_") else "best_score_"
        assert_allclose(getattr(found, key), getattr(expected, key))

    def test_score_routes_its_metadata(self):
        with routing():
            scorer = metrics.make_scorer(lambda y, predicted, cost: -cost[y != predicted].sum())
            model = riata.LogisticRegressionCV(scoring=scorer.set_score_request(cost=True))
            found = model.fit(X, TWO, cost=WEIGHT).score(X, TWO, cost=2 * WEIGHT)
        assert_allclose(found, -2 * WEIGHT[model.predict(X) != TWO].sum())


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (riata.LassoCV(alphas=[1, 0.1, 0.01]), REAL),
        (riata.MultiTaskLassoCV(alphas=[1, 0.1, 0.01]), np.c_[REAL, ETA]),
        (riata.RidgeCV(), REAL),
        (riata.RidgeCV(scoring="neg_mean_squared_error", rule="1se"), REAL),
        (riata.LogisticRegressionCV(alphas=4), THREE),
        (riata.LogisticRegressionCV(alphas=4, scoring="neg_log_loss", refit=False), TWO),
        (riata.GLMCV(family="poisson", alphas=[1, 0.1, 0.01]), COUNTS),
    ],
)
def test_a_fold_that_holds_out_no_weight_is_left_out(model, y):
    weight, splits = WEIGHT * (np.arange(120) >= 30), list(KFold(4).split(X))
    found, expected = (
        clone(model).set_params(cv=cv).fit(X, y, weight) for cv in (splits, splits[1:])
    )
    assert found.alpha_ == expected.alpha_
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)


class TestAClassWithoutWeight:
    @pytest.mark.parametrize(
        "model",
        [
            riata.LogisticRegression(),
            riata.LogisticRegression(l1_ratio=1),
            riata.LogisticRegressionCV(alphas=[1]),
            riata.GLM(family="multinomial"),
            riata.GLMCV(family="multinomial", alphas=[0.01]),
        ],
    )
    def test_the_others_are_fitted_as_if_it_were_absent(self, model):
        y = np.where(np.arange(120) % 10, THREE, -1)
        found, expected = clone(model).fit(X, y, y >= 0), clone(model).fit(X[y >= 0], y[y >= 0])
        assert_array_equal(found.classes_, [-1, 0, 1, 2])
        assert np.isfinite(found.decision_function(X)).all()
        chance = np.c_[np.zeros(120), expected.predict_proba(X)]
        assert_allclose(found.predict_proba(X), chance, atol=1e-4)

    @pytest.mark.parametrize("kept", ["no", "yes"])
    @pytest.mark.parametrize(
        "model",
        [
            riata.LogisticRegression(),
            riata.LogisticRegression(class_weight="balanced"),
            riata.LogisticRegressionCV(alphas=2),
            riata.LinearSVC(),
            riata.GLM(family="binomial"),
        ],
    )
    def test_of_two_the_other_is_always_predicted(self, model, kept):
        assert set(clone(model).fit(X, WORDS, kept == WORDS).predict(X)) == {kept}

    @pytest.mark.parametrize("common", [TWO, 0 * TWO], ids=["three", "two"])
    def test_bagging(self, common):
        y = np.r_[5, 5, common[2:]]
        ours, theirs = (
            BaggingClassifier(library.LogisticRegression(tol=1e-8), 20, random_state=0).fit(X, y)
            for library in (riata, linear_model)
        )
        assert any(not {0, 1} & set(rows) for rows in ours.estimators_samples_)
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("model", [riata.GLM(0.1), riata.GLMCV(alphas=[0.1], l1_ratio=[1, 1])])
def test_select_from_model_keeps_the_support_of_a_glm(model):
    selector = SelectFromModel(model).fit(X, ETA)
    assert selector.get_support().tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("number", [float, np.float32, Decimal])
@pytest.mark.parametrize(
    "model",
    [
        riata.LogisticRegression(),
        riata.LogisticRegressionCV(alphas=2),
        riata.LinearSVC(),
        riata.GLM(family="multinomial"),
    ],
)
def test_real_numbers_held_as_objects_are_not_classes(model, number):
    with pytest.raises(ValueError, match="continuous"):
        clone(model).fit(X, np.array([number(value) for value in REAL], object))
    whole = np.array([number(value) for value in THREE.tolist()], object)
    assert_allclose(clone(model).fit(X, whole).coef_, clone(model).fit(X, THREE).coef_)


class TestShares:
    def test_proportions_are_scored_by_the_deviance_explained(self):
        rate = _rng.binomial(40, expit(ETA / 4 - 3)) / 40  # every row's likelier class is 0
        model = riata.GLM(0.001, family="binomial").fit(X, rate, WEIGHT)

        def explained(y):
            model_loss, null_loss = (
                WEIGHT @ (xlogy(y, y / p) + xlogy(1 - y, (1 - y) / (1 - p)))
                for p in (model.predict_proba(X)[:, 1], np.average(y, weights=WEIGHT))
            )
            return 1 - model_loss / null_loss

        for y in rate, TWO:
            assert_allclose(model.score(X, y, WEIGHT), explained(y))
        search = GridSearchCV(model, {"alpha": [1, 0.001]}).fit(X, rate)
        assert search.best_params_ == {"alpha": 0.001}

    def test_a_multinomial_y_may_be_a_matrix(self):
        shares = softmax(np.c_[ETA, -ETA, REAL] / 3, axis=1)
        fit = riata.solve(X, shares, 0.01, family="multinomial")
        for model in (
            riata.GLM(family="multinomial"),
            riata.GLMCV(family="multinomial", alphas=[0.01]),
        ):
            assert_allclose(model.fit(X, shares).predict_proba(X), fit.predict(X), atol=1e-5)
            assert_allclose(model.score(X, shares), fit.deviance_ratio, rtol=1e-5)


class TestOffsets:
    @pytest.mark.parametrize(
        ("model", "y"),
        [
            (riata.PoissonRegressor(), COUNTS),
            (riata.GLM(family="binomial"), TWO),
            (riata.GLMCV(family="multinomial", alphas=3), THREE),
        ],
    )
    def test_one_in_the_fit_is_needed_afterwards(self, model, y):
        model = pickle.loads(pickle.dumps(clone(model).fit(X, y, offset=OFFSET)))
        calls = {"predict": (X,), "predict_proba": (X,), "decision_function": (X,), "score": (X, y)}
        for name in calls.keys() & filter(lambda name: hasattr(model, name), calls):
            with pytest.raises(ValueError, match="offset"):
                getattr(model, name)(*calls[name])
            at_zero = (getattr(model, name)(*calls[name], offset=o) for o in (0, np.zeros(120)))
            assert_array_equal(*at_zero)
        assert len(model.fit(X, y).predict(X)) == 120

    @pytest.mark.parametrize("model", [riata.PoissonRegressor(), riata.GLM(family="poisson")])
    def test_it_is_routed_through_a_search_and_a_pipeline(self, model):
        model = clone(model).set_params(alpha=0.1)
        expected = [
            model.fit(X[a], COUNTS[a], WEIGHT[a], OFFSET[a]).score(
                X[b], COUNTS[b], WEIGHT[b], OFFSET[b]
            )
            for a, b in KFold().split(X)
        ]
        with routing():
            search = GridSearchCV(make_pipeline(model), {})
            search.fit(X, COUNTS, offset=OFFSET, sample_weight=WEIGHT)
            predicted = search.best_estimator_.predict(X, offset=OFFSET)
        assert_allclose(search.best_score_, np.mean(expected))
        assert_allclose(predicted, model.fit(X, COUNTS, WEIGHT, OFFSET).predict(X, OFFSET))

    def test_a_search_without_routing_does_not_drop_it(self):
        search = GridSearchCV(riata.GLM(family="poisson"), {}, error_score="raise")
        with pytest.raises(ValueError, match="enable_metadata_routing"):
            search.fit(X, COUNTS, offset=OFFSET)


class TestLabels:
    def rows(self, moved):
        rows = {"y": COUNTS, "sample_weight": WEIGHT, "offset": OFFSET}
        index = {name: np.arange(120)[:: -1 if name == moved else 1] for name in rows}
        return {name: pd.Series(values, index[name]) for name, values in rows.items()}

    @pytest.mark.parametrize("moved", ["y", "sample_weight", "offset"])
    @pytest.mark.parametrize("model", [riata.GLM(), riata.GLMCV(alphas=3)])
    def test_a_glm_does_not_fit_rows_in_another_order(self, model, moved):
        with pytest.raises(ValueError, match="index"):
            clone(model).fit(FRAME, **self.rows(moved))

    @pytest.mark.parametrize("moved", ["y", "sample_weight", "offset"])
    def test_nor_score_them(self, moved):
        model = riata.GLM().fit(FRAME, **self.rows(None))
        with pytest.raises(ValueError, match=f"{moved}'s index"):
            model.score(FRAME, **self.rows(moved))

    @pytest.mark.parametrize("moved", ["y", "sample_weight", "offset"])
    @pytest.mark.parametrize("name", ["Lasso", "LassoCV", "Ridge", "RidgeCV", "PoissonRegressor"])
    def test_namesakes_go_by_position(self, name, moved):
        rows, make = self.rows(moved), getattr(riata, name)
        if name != "PoissonRegressor":
            del rows["offset"]
        plain = {key: value.to_numpy() for key, value in rows.items()}
        found = make().fit(FRAME, **rows).score(FRAME, **rows)
        assert_allclose(found, make().fit(X, **plain).score(X, **plain))

    def test_namesakes_read_numeric_categories_as_numbers(self):
        frame = FRAME.assign(floor=pd.Categorical(10 * THREE))
        ours, theirs = (library.Ridge().fit(frame, REAL) for library in (riata, linear_model))
        assert_allclose(ours.coef_, theirs.coef_)
        assert_allclose(ours.predict(frame), theirs.predict(frame))


class TestGLM:
    def test_it_predicts_and_scores_with_the_fitted_family(self):
        y = 1000 * (REAL + 30 * (np.arange(120) % 15 == 0))
        model, fit = riata.GLM(family="huber").fit(X, y), riata.solve(X, y, 0.01, family="huber")
        assert model.family_ == fit.family and model.family == "huber"
        assert_allclose(model.set_params(family="gaussian").score(X, y), fit.deviance_ratio)

    def test_joint_is_left_to_solve(self):
        Y = np.c_[REAL, X[:, 4]]
        assert riata.GLM().joint is None
        for joint in None, False, True:
            model = pickle.loads(pickle.dumps(riata.GLM(0.1, joint=joint)))
            assert model.joint is joint
            assert_allclose(model.fit(X, Y).coef_, riata.solve(X, Y, 0.1, joint=joint).coef)

    def test_the_default_grid_is_that_of_cross_validate(self):
        search = riata.cross_validate(X, 1e6 * REAL, KFold(), l1_ratio=0.5)
        model = riata.GLMCV(l1_ratio=0.5).fit(X, 1e6 * REAL)
        assert_allclose(model.alphas_, search.alphas)
        assert len(model.alphas_) > 100

    def test_a_shorter_path_is_padded(self):
        ratios, y = [1, 0.01], 1e4 * REAL
        model = riata.GLMCV(l1_ratio=ratios).fit(X, y)
        searches = riata.cross_validate(X, y, KFold(), l1_ratio=ratios).alternatives
        assert len({len(search.alphas) for search in searches}) == 2
        for alphas, loss, search in zip(model.alphas_, model.loss_path_, searches, strict=True):
            count = len(search.alphas)
            assert_allclose(alphas[:count], search.alphas)
            assert_allclose(loss[:count], search.loss.T)
            assert np.isnan(alphas[count:]).all() and np.isnan(loss[count:]).all()
        assert model.alpha_ == model.alphas_.flat[np.nanargmin(model.loss_path_.mean(axis=2))]


class Recorder(FitCallback):
    def __init__(self, stop=False):
        self.events, self.stop = [], stop

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"end {context.task_name}")
        return self.stop

    def teardown(self, estimator, context):
        self.events.append("teardown")


class TestCallbacks:
    @pytest.mark.parametrize(
        "model", [riata.LogisticRegression(l1_ratio=0.5), riata.LogisticRegressionCV(alphas=3)]
    )
    def test_hooks_nest_and_leave_the_model_as_it_was(self, model):
        recorder = Recorder()
        watched = clone(model).set_callbacks(recorder).fit(X, THREE)
        stages = ["begin iteration", "end iteration"] * recorder.events.count("end iteration")
        assert stages and recorder.events == ["setup", "begin fit", *stages, "end fit", "teardown"]
        assert_allclose(watched.coef_, clone(model).fit(X, THREE).coef_, atol=1e-4)

    def test_a_hook_stops_the_fit_without_a_warning(self):
        model = riata.LogisticRegression().set_callbacks(Recorder(stop=True)).fit(X, THREE)
        assert model.n_iter_ == 1 < riata.LogisticRegression().fit(X, THREE).n_iter_

    @pytest.mark.parametrize(
        ("model", "y"),
        [
            (riata.LogisticRegression(max_iter=3), THREE),
            (riata.LogisticRegression(alpha=0), ETA > 0),
        ],
    )
    def test_a_fit_that_falls_short_still_warns_once(self, model, y):
        with pytest.warns(ConvergenceWarning) as caught:
            clone(model).set_callbacks(Recorder()).fit(X, y)
        assert len(caught) == 1

    def test_a_scoring_monitor_follows_the_iterates(self):
        monitor = ScoringMonitor(scoring_train="neg_log_loss", scoring_val="accuracy")
        with routing():
            model = riata.LogisticRegression().set_callbacks(monitor)
            model.fit(FRAME[:80], WORDS[:80], X_val=FRAME[80:], y_val=WORDS[80:])
        log = monitor.get_logs()
        final, first, *_, last = (row["neg_log_loss"] for row in log.train_scores)
        assert first < last == final
        assert_allclose(final, -metrics.log_loss(WORDS[:80], model.predict_proba(FRAME[:80])))
        assert log.val_scores[0]["accuracy"] == model.score(FRAME[80:], WORDS[80:])

    def test_a_progress_bar_reaches_the_fits_of_a_search(self, capsys):
        pytest.importorskip("rich")
        search = GridSearchCV(riata.LogisticRegression(), {"alpha": [1, 2]}, cv=2)
        search.set_callbacks(sklearn.callback.ProgressBar(max_propagation_depth=None)).fit(X, TWO)
        assert "LogisticRegression" in capsys.readouterr().out


class TestPicklesOfTheFirstRelease:
    inputs, entries = pickle.loads(
        lzma.decompress((Path(__file__).parents[1] / "stored" / "0.1.0.pickle.xz").read_bytes())
    )

    def load(self, name):
        return pickle.loads(self.entries[name][0])

    def test_a_search_over_cs_gains_alphas(self):
        model = self.load("LogisticRegressionCV Cs")
        assert model.alphas_.tolist() == [10, 0.5] and model.alpha_ == 1 / model.C_

    def test_a_glm_refits_to_the_same_problem(self):
        X, y, Y = (self.inputs[name] for name in ("X", "real", "tasks"))
        model = clone(self.load("GLM"))
        assert model.joint is None
        assert_allclose(model.fit(X, Y).coef_, riata.MultiTaskLasso(0.05).fit(X, Y).coef_)
        search = self.load("GLMCV")
        assert_allclose(clone(search).fit(X, y).alphas_, search.alphas_)

    @pytest.mark.parametrize(
        ("stored", "meant"),
        [
            ({"family": "huber"}, {"family": riata.Huber(1.345)}),
            ({"alphas": [1, 2], "eps": 1e-3}, {"eps": None}),
            ({"joint": True}, {"joint": True}),
        ],
    )
    def test_parameters_keep_their_meaning(self, stored, meant):
        model = object.__new__(riata.GLMCV)
        model.__setstate__(riata.GLMCV().get_params() | stored)
        assert {name: model.get_params()[name] for name in meant} == meant
