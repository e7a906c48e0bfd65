"""A pytest plugin that runs scikit-learn's own tests against riata's estimators.

With this directory on PYTHONPATH::

    pytest -p sklearn_rebind --pyargs sklearn.linear_model.tests.test_coordinate_descent

Tests are listed by module, without "test_". Each name is a regular expression, so that it can pick
out some of a test's parameters.
"""

import re
from contextlib import nullcontext

import pytest
from sklearn import linear_model

from riata import estimators

PRIVATE = "private code: "
MESSAGE = "message text: "
ITERATES = "their iterates: "
DEPRECATED = MESSAGE + "a deprecation notice"
DECLINED = MESSAGE + "one of their solvers declines a problem that riata solves"

NOT_RUN = {
    "coordinate_descent": {
        "set_order_(dense|sparse)": PRIVATE + "_set_order",
        "cython_solver_equivalence": PRIVATE + "the kernels in _cd_fast",
        "lassoCV_does_not_set_precompute": PRIVATE + "patches the class that LassoCV refits with",
        "check_input_false": PRIVATE + "the memory layout that _cd_fast needs",
        "enet_copy_X_False_check_input_False": PRIVATE + "_pre_fit centres X in place",
        "lasso_alpha_warning": MESSAGE + "that their solver converges poorly at alpha = 0",
        "enet_l1_ratio": MESSAGE + "that they have no automatic grid for ridge",
        "lasso_dual_gap": ITERATES + "seven digits of a gap that riata takes to rounding error",
        "warm_start(_multitask_lasso)?": ITERATES + "five sweeps twice are ten sweeps",
        "warm_start_convergence": ITERATES + "a restart at the solution takes one sweep, not none",
    },
    "sparse_coordinate_descent": {
        "enet_coordinate_descent_sparse": ITERATES + "two sweeps fall short",
    },
    "logistic": {
        "logistic_cv_multinomial_score": PRIVATE + "_log_reg_scoring_path",
        "logreg_predict_proba_multinomial": PRIVATE + "_predict_proba_lr",
        "get_default_scorer": PRIVATE + "_get_scorer",
        "tags": PRIVATE + "the tags of liblinear, and of the solvers that run on other devices",
        "check_solver_option": DECLINED,
        "liblinear_(multiclass_raises|with_large_values)": DECLINED,
        r"large_sparse_matrix\[.*-(liblinear|newton-cd|sag|saga)\]": DECLINED,
        "logistic_regression_callback_support_warning": DECLINED,
        "(liblinear|dual|intercept_scaling|use_legacy_attributes)_deprecated": DEPRECATED,
        "lr_scoring_warns": DEPRECATED,
        "liblinear_dual_random_state": ITERATES + "liblinear's depend on the seed",
        r"dtype_match\[.*-liblinear\]": ITERATES + "liblinear's are float64 for float32 data",
        "warm_start_newton_solver": ITERATES + "one step twice is two steps",
        "newton_cholesky_fallback_to_lbfgs": ITERATES + "the number of L-BFGS steps",
        "zero_max_iter": ITERATES + "they start at a zero intercept, and riata at the best one",
        "logistic_regression_callback_(support|fitted_estimator|metadata)": (
            ITERATES + "a task for each L-BFGS step, and an empty one after the last"
        ),
    },
    "ridge": {
        r"ridge_array_api_support_tag\[Ridge\]": PRIVATE + "_parameter_constraints",
        "ridge_(fit_intercept_sparse_error|positive_error_test)": DECLINED,
        "ridge_fit_intercept_sparse_sag": MESSAGE + "advice on the limits of their sag solver",
        "n_iter": ITERATES + "the number that each solver takes",
        "lbfgs_solver_error": ITERATES + "one L-BFGS step falls short",
    },
}

# These run, but an error or a warning may have other words, and a deprecation notice may be absent.
ANY_WORDING = {
    "coordinate_descent": [
        "enet_nonfinite_params",
        "lassocv_alphas_validation",
        "elasticnet_precompute_incorrect_gram",
        "multi_task_lasso_and_enet",
        "enet_coordinate_descent_raises_convergence",
        "overridden_gram_matrix",
        "path_function_deprecated_n_alphas",
    ],
    "logistic": ["inconsistent_input", "nan", "max_iter", "Cs?_deprecated"],
    "ridge": [
        "ridge_(cv_)?individual_penalties",
        "ridgecv_(store_cv_results|alphas_zero|alphas_validation)",
        "raises_value_error_if_sample_weights_greater_than_1d",
        "regularization_limits_ridge_gcv",
    ],
}


def is_named(pattern, name):
    return re.fullmatch(rf"test_(?:{pattern})(\[.*\])?", name) is not None


def module_of(item):
    return item.path.stem.removeprefix("test_")


def pytest_configure():
    # Test modules are imported later, so their `from sklearn.linear_model import ...` finds ours.
    for name in set(estimators.__all__) & set(linear_model.__all__):
        setattr(linear_model, name, getattr(estimators, name))


def pytest_collection_modifyitems(items):
    for item in items:
        for pattern, reason in NOT_RUN.get(module_of(item), {}).items():
            if is_named(pattern, item.name):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def any_wording(request, monkeypatch):
    item, raises, warns = request.node, pytest.raises, pytest.warns
    if any(is_named(pattern, item.name) for pattern in ANY_WORDING.get(module_of(item), ())):
        monkeypatch.setattr(pytest, "raises", lambda kind, match=None: raises(kind))
        monkeypatch.setattr(
            pytest,
            "warns",
            lambda kind, match=None: nullcontext() if kind is FutureWarning else warns(kind),
        )
