"""A pytest plugin that runs scikit-learn's own tests against riata's estimators.

With this directory on PYTHONPATH::

    pytest -p sklearn_rebind --pyargs sklearn.linear_model.tests.test_coordinate_descent
"""

import pytest
from sklearn import linear_model

from riata import estimators

NOT_RUN = {}


def pytest_configure():
    # Test modules are imported later, so their `from sklearn.linear_model import ...` finds ours.
    for name in set(estimators.__all__) & set(linear_model.__all__):
        setattr(linear_model, name, getattr(estimators, name))


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := NOT_RUN.get(item.originalname):
            item.add_marker(pytest.mark.skip(reason=reason))
