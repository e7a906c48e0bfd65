"""A pytest plugin that runs scikit-learn's own tests against riata's estimators.

With this directory on PYTHONPATH::

    pytest -p sklearn_rebind --pyargs sklearn.linear_model.tests.test_coordinate_descent
"""

import pytest
from sklearn import linear_model

from riata import estimators

PRIVATE = "private code: "
MESSAGE = "message text: "
QUIRK = "quirk: "
ITERATES = "exact iterates: "

NOT_RUN = {
    "test_set_order_dense": PRIVATE + "_set_order",
    "test_set_order_sparse": PRIVATE + "_set_order",
    "test_cython_solver_equivalence": PRIVATE + "the kernels in _cd_fast",
    "test_lassoCV_does_not_set_precompute": PRIVATE + "patches the class that LassoCV refits with",
    "test_enet_nonfinite_params": MESSAGE + "the ValueError for X too large to square",
    "test_lassocv_alphas_validation": MESSAGE + "the error for negative or text alphas",
    "test_elasticnet_precompute_incorrect_gram": MESSAGE + "the ValueError for a wrong matrix",
    "test_multi_task_lasso_and_enet": MESSAGE + "the ConvergenceWarning",
    "test_enet_coordinate_descent_raises_convergence": MESSAGE + "the ConvergenceWarning",
    "test_lasso_alpha_warning": QUIRK + "warns of alpha = 0, which riata solves",
    "test_enet_l1_ratio": QUIRK + "refuses an automatic grid for ridge, which riata has",
    "test_uniform_targets": QUIRK + "a constant y gives a grid of 1e-15s",
    "test_check_input_false": QUIRK + "unchecked X in C order is refused",
    "test_enet_copy_X_False_check_input_False": QUIRK + "X is overwritten",
    "test_overridden_gram_matrix": QUIRK + "warns when it does not use the Gram matrix",
    "test_path_function_deprecated_n_alphas": QUIRK + "a deprecated parameter",
    "test_lasso_dual_gap": ITERATES + "seven digits of a gap that riata takes to rounding error",
    "test_warm_start": ITERATES + "five sweeps twice are ten sweeps",
    "test_warm_start_multitask_lasso": ITERATES + "five sweeps twice are ten sweeps",
    "test_warm_start_convergence": ITERATES + "a restart at the solution takes no sweep, not one",
    "test_sparse_enet_coordinate_descent": ITERATES + "two sweeps fall short, where riata's do not",
}


def pytest_configure():
    # Test modules are imported later, so their `from sklearn.linear_model import ...` finds ours.
    for name in set(estimators.__all__) & set(linear_model.__all__):
        setattr(linear_model, name, getattr(estimators, name))


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := NOT_RUN.get(item.originalname):
            item.add_marker(pytest.mark.skip(reason=reason))
