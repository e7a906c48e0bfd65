"""scikit-learn's conformance checks, for every class."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from riata import estimators

ESTIMATORS = [getattr(estimators, name)() for name in estimators.__all__ if name[0].isupper()]
ESTIMATORS += [
    model(family=family)
    for model in (estimators.GLM, estimators.GLMCV)
    for family in ("binomial", "multinomial", "poisson", "huber", "squared_hinge")
]


@parametrize_with_checks(ESTIMATORS)
def test_conformance(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
