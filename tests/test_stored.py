"""What a release pickled opens, and predicts as it did. `stored/write.py` wrote the files."""

import io
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from stored.write import outputs

INPUTS, ENTRIES = pickle.loads(
    lzma.decompress((Path(__file__).parent / "stored" / "0.1.0.pickle.xz").read_bytes())
)


def assert_works_as_before(name, model):
    for found, expected in zip(outputs(name, model, INPUTS), ENTRIES[name][1], strict=True):
        if expected.dtype.kind == "f":  # another processor may round a product differently
            assert_allclose(found, expected, rtol=1e-13, atol=1e-14, strict=True)
        else:
            assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ENTRIES)
def test_it_opens_predicts_prints_and_can_be_stored_again(name):
    model = pickle.loads(ENTRIES[name][0])
    assert_works_as_before(name, model)
    assert type(model).__name__ in repr(model)
    assert_works_as_before(name, pickle.loads(pickle.dumps(model)))


def test_estimators_keep_their_parameters():
    models = {name: pickle.loads(stored) for name, (stored, _) in ENTRIES.items()}
    copies = {name: clone(m) for name, m in models.items() if isinstance(m, BaseEstimator)}
    for name, target in (
        ("Lasso", "real"),
        ("LogisticRegression", "three"),
        ("LogisticRegression C", "two"),
        ("LogisticRegressionCV Cs", "two"),
        ("GLM huber", "real"),
    ):
        refitted = copies[name].fit(INPUTS["X"], INPUTS[target])
        assert_allclose(np.ravel(refitted.intercept_), np.ravel(models[name].intercept_), atol=1e-5)


@pytest.mark.parametrize("name", ENTRIES)
def test_a_new_pickle_names_no_private_module(name):
    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            assert not (module.startswith("riata") and "._" in module), f"{module}.{name}"
            return super().find_class(module, name)

    model = pickle.loads(ENTRIES[name][0])
    assert type(Reader(io.BytesIO(pickle.dumps(model))).load()) is type(model)
