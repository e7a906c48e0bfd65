"""Writes the pickles of a release: `python write.py 0.1.0.pickle.xz`, with that release installed.

The file holds the inputs and, for each name, an object's pickle and what `outputs` gave for it.
"""

import lzma
import pickle
import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

import riata
import riata.estimators

ESTIMATOR_METHODS = "predict", "predict_proba", "decision_function"


def inputs():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5)) + 0.5
    eta, noise = X[:, :3] @ [1, -0.5, 0.25], rng.standard_normal(60)
    return {
        "X": X,
        "offset": rng.uniform(-1, 0, 60),
        "real": eta + noise,
        "tasks": np.c_[eta + noise, X[:, 0] - noise],
        "two": np.where(eta + noise > 0.4, "yes", "no"),
        "three": np.array(["low", "mid", "top"])[np.digitize(eta + noise, [-0.2, 1])],
        "counts": rng.poisson(np.exp(eta / 2)),
        "positive": rng.gamma(2, np.exp(eta / 2)),
        "survival": np.c_[rng.exponential(np.exp(-eta)), noise < 1],
    }


def as_frame(X):
    return pd.DataFrame(X, columns=list("abcde"))


def results(d):
    X, y = d["X"], d["real"]
    targets = {"binomial": "two", "multinomial": "three", "poisson": "counts", "huber": "real"}
    targets |= {"squared_hinge": "two", "gamma": "positive", "tweedie": "counts", "cox": "survival"}
    for family, target in targets.items():
        yield f"solve {family}", riata.solve(X, d[target], 0.02, family=family)
        yield f"path {family}", riata.path(X, d[target], 4, 0.1, family=family)
    for family, target in (
        (riata.Huber(0.5), "real"),
        (riata.Tweedie(1.2), "counts"),
        (riata.Cox("efron"), "survival"),
    ):
        yield f"solve {family!r}", riata.solve(X, d[target], 0.02, family=family)
    yield "solve", riata.solve(X, y, 0.02)
    yield "solve frame", riata.solve(as_frame(X), y, 0.02)
    yield "solve tasks", riata.solve(X, d["tasks"], 0.02)
    yield "solve offset", riata.solve(X, d["counts"], 0.02, family="poisson", offset=d["offset"])
    yield "solve_gram", riata.solve_gram(X.T @ X / 60, X.T @ y / 60, 0.02)
    yield "path validated", riata.path(X[:40], y[:40], 6, validation=(X[40:], y[40:]))
    yield "cross_validate frame", riata.cross_validate(as_frame(X), y, alphas=6, l1_ratio=[0.5, 1])
    yield "relaxed_lasso", riata.relaxed_lasso(X, y, (0, 1), alphas=6)
    yield "adaptive_lasso", riata.adaptive_lasso(X, y, alphas=6)
    yield "leave_one_out", riata.leave_one_out(X, y, 4)
    yield "information_criteria", riata.information_criteria(X, y, 6)
    yield "solve_many", riata.solve_many(X, d["tasks"], 0.02)
    yield "Design frame", riata.Design(as_frame(X))
    yield "Design sparse", riata.Design(sp.csr_array(X))
    yield "Iteration", riata.Iteration(0.5, 0.02, 1.0, 1e-3)


def estimators(d):
    for name in filter(lambda name: name[0].isupper(), riata.estimators.__all__):
        model = getattr(riata, name)()
        target = "tasks" if "Multi" in name else "counts" if "Poisson" in name else "real"
        if "Logistic" in name or "SVC" in name:
            target = "three"
        elif "alpha" in model.get_params():
            model.set_params(alpha=0.05)
        yield name, model.fit(d["X"], d[target])
    yield "Lasso frame", riata.Lasso(0.05).fit(as_frame(d["X"]), d["real"])
    yield "Lasso unfitted", riata.Lasso(0.05)
    yield "LogisticRegression C", riata.LogisticRegression(C=0.1).fit(d["X"], d["two"]).sparsify()
    yield "LogisticRegressionCV Cs", riata.LogisticRegressionCV(Cs=[0.1, 2]).fit(d["X"], d["two"])
    yield "GLM binomial", riata.GLM(family="binomial").fit(d["X"], d["two"])
    yield "GLM cox", riata.GLM(family="cox").fit(d["X"], d["survival"])
    yield "GLM huber", riata.GLM(family=riata.Huber()).fit(d["X"], d["real"])
    yield "GLM offset", riata.GLM(family="poisson").fit(d["X"], d["counts"], offset=d["offset"])


def outputs(name, model, d):
    """The arrays by which a stored object is known to work as it did."""
    X = as_frame(d["X"]) if "frame" in name else d["X"]
    match model:
        case riata.Iteration():
            return [np.array(model)]
        case riata.Design():
            return [model @ np.arange(5.0)]
        case riata.CrossValidation():
            return [model.best.predict(X), model.best_1se.predict(X), model.std_error]
        case riata.InformationCriteria():
            return [model.best("aic").predict(X), model.df]
        case riata.Fit() | riata.Path():
            kinds = ["link", "response"] + ["class"] * (model.classes is not None)
            return [
                model.predict(X, offset, kind=k) for k in kinds for offset in (None, d["offset"])
            ]
    if "unfitted" in name:
        return [np.array(model.alpha)]
    return [getattr(model, method)(X) for method in ESTIMATOR_METHODS if hasattr(model, method)]


if __name__ == "__main__":
    data = inputs()
    models = dict([*results(data), *estimators(data)])
    entries = {name: (pickle.dumps(m), outputs(name, m, data)) for name, m in models.items()}
    with lzma.open(sys.argv[1], "wb") as file:
        pickle.dump((data, entries), file)
