"""The families, options and storages that several suites go through."""

import numpy as np
import scipy.sparse as sp
from reference import simulate

KINDS = ["gaussian", "binomial", "poisson", "multinomial", "multitask"]
KINDS += ["huber", "squared_hinge", "gamma", "tweedie", "cox"]
STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "rows32": lambda X: np.ascontiguousarray(X, "f4"),
    "columns32": lambda X: np.asfortranarray(X, "f4"),
    "csc": sp.csc_array,
    "csr32": lambda X: sp.csr_matrix(X, dtype="f4"),
}


def variants(n, p):
    rng = np.random.default_rng(1)
    factor = np.r_[0, np.inf, rng.uniform(0.5, 2, p - 2)]
    groups = rng.permutation(p) % (p // 3 + 1)
    weight = rng.integers(0, 4, n) + (np.arange(n) < 3)
    return {
        "plain": {},
        "enet": {"l1_ratio": 0.4},
        "ridge": {"l1_ratio": 0},
        "origin": {"fit_intercept": False},
        "origin-standardized": {"fit_intercept": False, "standardize": True},
        "standardized": {"standardize": True},
        "weights": {"sample_weight": weight},
        "offset": {"offset": rng.standard_normal(n) / 2},
        "factors": {"penalty_factor": factor},
        "positive": {"lower": 0},
        "box": {"lower": np.r_[0.1, -0.5, np.full(p - 2, -0.2)], "upper": 0.3},
        "random": {"selection": "random", "random_state": 3},
        "residual": {"update": "residual"},
        "covariance": {"update": "covariance"},
        "groups": {"feature_groups": groups},
        "group-enet": {
            "feature_groups": groups,
            "l1_ratio": 0.5,
            "standardize": True,
            "sample_weight": weight,
            "penalty_factor": np.r_[1, np.inf, np.full(p // 3 - 1, 2)],
        },
        "joint": {"joint": True},
        "everything": {
            "l1_ratio": 0.7,
            "sample_weight": weight,
            "offset": rng.standard_normal(n) / 2,
            "penalty_factor": factor,
            "lower": -0.25,
            "upper": 0.4,
            "standardize": True,
        },
    }


CASES = [
    (kind, name)
    for kind in KINDS
    for name, options in variants(60, 12).items()
    if not (kind == "multitask" and "lower" in options)
    and not (name == "joint" and kind != "multinomial")
]


def case(kind, name, n=60, p=12):
    X, y, family = simulate(kind, n, p)
    return X, y, {"family": family, **variants(n, p)[name]}
