"""Frames of any library, and arguments that carry labels."""

import pickle
import subprocess
import sys
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from reference import generic

import riata

VALUES, TARGET, _ = generic(0)
X = pd.DataFrame(VALUES, 100 + np.arange(40), list("fedcba"))
Y = pd.Series(TARGET, X.index)
TASKS = pd.DataFrame({"v": Y, "u": X["a"] - Y})
ROWS = {"y": Y, "sample_weight": Y.abs(), "offset": Y / 2}
FITS = {
    "solve": lambda X, **rows: riata.solve(X, alpha=0.1, **rows),
    "path": lambda X, **rows: riata.path(X, alphas=[0.1], **rows),
    "cross_validate": lambda X, **rows: riata.cross_validate(X, alphas=[0.1], **rows).best,
    "leave_one_out": lambda X, **rows: riata.leave_one_out(X, alphas=[0.1], **rows).best,
    "criteria": lambda X, **rows: riata.information_criteria(X, alphas=[0.1], **rows).best(),
    "solve_many": lambda X, y, **rows: riata.solve_many(X, y, 0.1, **rows),
}


@pytest.mark.parametrize("moved", ROWS)
@pytest.mark.parametrize("function", FITS)
def test_rows_in_another_order_are_refused(function, moved):
    fit = FITS[function]
    for columns in X, pickle.loads(pickle.dumps(riata.Design(X))), VALUES:
        with pytest.raises(ValueError, match=r"index.*another order.*\.loc"):
            fit(columns, **ROWS | {moved: ROWS[moved].sort_values()})
    renumbered = fit(X, **ROWS | {moved: ROWS[moved].reset_index(drop=True)})
    assert_allclose(renumbered.predict(X, 0), fit(X, **ROWS).predict(X, 0))


@pytest.mark.parametrize(
    "call",
    [
        lambda moved: riata.cross_validate(X, Y, 2, groups=moved > 0),
        lambda moved: riata.cross_validate(X, Y, cv=moved > 0),
        lambda moved: riata.path(X, Y, validation=(X, moved)),
        lambda moved: riata.path(X, Y, validation=(X, Y, moved)),
        lambda moved: riata.solve(X, Y, 0.1).predict(X, moved),
        lambda moved: riata.solve_stream([(X, Y), (X, moved)], 0.1),
        lambda moved: riata.solve_stream([(X, Y, moved.abs())], 0.1),
    ],
)
def test_other_arguments_in_another_order_are_refused(call):
    call(Y)
    with pytest.raises(ValueError, match="another order"):
        call(Y.sort_values())


@pytest.mark.parametrize("function", FITS)
def test_a_fit_with_an_offset_needs_one_to_predict(function):
    model = pickle.loads(pickle.dumps(FITS[function](X, y=Y, offset=Y / 2)))
    with pytest.raises(ValueError, match="offset=0"):
        model.predict(X)
    assert_allclose((model.predict(X, Y / 2) - model.predict(X, 0)).ravel(), Y / 2)


def test_group_factors_are_matched_by_label():
    groups, factors = ["z"] * 3 + ["a"] * 3, pd.Series({"z": np.inf, "a": 1.0})
    for columns in X, VALUES:
        fit = riata.solve(columns, Y, 0.001, feature_groups=groups, penalty_factor=factors)
        assert not fit.coef[:3].any() and fit.coef[3:].all()
    with pytest.raises(ValueError, match="penalty_factor is labelled"):
        riata.solve(X, Y, 0.1, feature_groups=groups, penalty_factor=factors.rename({"z": "y"}))


@pytest.mark.parametrize("function", [riata.solve_gram, riata.solve_many_gram])
def test_gram_input_is_matched_by_label(function):
    Q, q, upper = X.T @ X / 40, X.T @ TASKS / 40, pd.Series(np.arange(6) / 4, X.columns)
    right = function(Q.to_numpy(), q.to_numpy(), 0.1, upper=upper.to_numpy(), joint=False)
    fit = function(Q.iloc[::-1], q.sort_index(), 0.1, upper=upper.sort_index(), joint=False)
    assert_allclose(fit.coef, right.coef)
    assert fit.feature_names == tuple(X.columns)
    with pytest.raises(ValueError, match="q is labelled"):
        function(Q, q.rename({"a": "z"}), 0.1)


def test_outputs_are_matched_by_label():
    swapped, alphas = TASKS[["u", "v"]], pd.Series({"v": 0.1, "u": 0.5})
    right = riata.solve_many(X, TASKS, alphas, offset=TASKS / 3, sample_weight=TASKS.abs())
    batch = riata.solve_many(
        X, TASKS, alphas[::-1], offset=swapped / 3, sample_weight=swapped.abs()
    )
    assert_allclose(batch.predict(X, swapped), right.predict(X, TASKS))
    fit = riata.solve_stream([(X[:20], TASKS[:20]), (X[20:], pl.from_pandas(swapped[20:]))], 0.1)
    assert_allclose(fit.coef, riata.solve(X, TASKS, 0.1).coef, atol=1e-8)
    coef = pd.DataFrame(fit.coef, TASKS.columns, X.columns).iloc[::-1, ::-1]
    assert (
        riata.duality_gap(X, TASKS, coef, pd.Series(fit.intercept, TASKS.columns)[::-1], 0.1) < 1e-9
    )
    start = riata.solve(X, TASKS, 0.1, coef_init=coef, max_iter=0, warn=False)
    assert_allclose(start.coef, fit.coef)


def test_repeated_column_names_are_refused():
    for frame in X.set_axis(list("aacdef"), axis=1), pa.table(list(VALUES.T), list("aacdef")):
        with pytest.raises(ValueError, match=r"(?s)repeated.*'a'"):
            riata.solve(frame, TARGET, 0.1)


LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


@pytest.mark.parametrize("library", LIBRARIES)
def test_columns_of_mixed_numeric_types(library):
    numbers = np.c_[VALUES[:, 0], np.arange(40) % 3, VALUES[:, 1] > 0, np.arange(40) / 4]
    columns = [
        numbers[:, 0],
        np.arange(40) % 3,
        numbers[:, 2] > 0,
        [Decimal(k) / 4 for k in range(40)],
    ]
    fit = riata.solve(library(dict(zip("wxyz", columns, strict=True))), TARGET, 0.01)
    assert fit.feature_names == tuple("wxyz")
    assert_allclose(fit.coef, riata.solve(numbers, TARGET, 0.01).coef, atol=1e-9)


def test_categories_that_are_numbers_count_as_numbers():
    floors = np.arange(40) % 3 * 10
    right = riata.solve(floors[:, None], TARGET, 0.01).coef
    for frame in (
        pd.DataFrame({"x": pd.Categorical(floors)}),
        pa.table({"x": pa.array(floors).dictionary_encode()}),
    ):
        assert_allclose(riata.solve(frame, TARGET, 0.01).coef, right)


DAYS = np.arange(3).astype("datetime64[D]").astype("datetime64[ms]")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        *((library({"bad": DAYS}), "dates") for library in LIBRARIES),
        *((library({"bad": DAYS - DAYS[0]}), "dates or times") for library in LIBRARIES),
        *((library({"bad": ["1", "2", "3"]}), "text") for library in LIBRARIES),
        *((library({"bad": [1, None, 3]}), "missing") for library in LIBRARIES),
        *((library({"bad": [True, None, False]}), "missing") for library in LIBRARIES),
        (pd.DataFrame({"bad": pd.Categorical([1, None, 3])}), "missing"),
        (pa.table({"bad": pa.array([1, None, 3]).dictionary_encode()}), "missing"),
        (pl.DataFrame({"bad": ["a", "b", "a"]}, {"bad": pl.Categorical}), "text"),
        (pd.DataFrame({"bad": pd.arrays.SparseArray([0, np.nan, 1], fill_value=0)}), "missing"),
    ],
)
def test_a_column_that_is_not_numbers_is_named(frame, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        riata.solve(frame, [1, 2, 3], 0.1)
    assert "'bad'" in str(caught.value)


def test_a_lazy_frame_is_refused():
    for frame in pl.from_pandas(X).lazy(), dd.from_pandas(X, 2):
        with pytest.raises(ValueError, match=r"collect\(\) or compute"):
            riata.solve(frame, TARGET, 0.1)


def test_sparse_columns_stay_sparse_beside_a_dense_one():
    frame = X.where(X > 1, 0).astype(pd.SparseDtype(float, 0)).assign(size=Y)
    values = riata.Design(frame).values
    assert sp.issparse(values) and values.nnz == (VALUES > 1).sum() + 40
    assert_allclose(values.toarray(), np.c_[VALUES * (VALUES > 1), TARGET])


def test_arrays_do_not_load_narwhals():
    script = (
        "import sys, numpy as np, riata; X = np.eye(9)\n"
        "riata.cross_validate(X, X[0], offset=X[1]).best.predict(X, 0)\n"
        "assert 'narwhals' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def centred_gram(X, y):
    X = X - X.mean(axis=0)
    return X.T @ X / 40, X.T @ y / 40


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: riata.solve(X, y, 0.01),
        lambda X, y: riata.solve(X, y, 0.01, standardize=True),
        lambda X, y: riata.solve(sp.csr_array(X), y, 0.01),
        lambda X, y: riata.solve(da.from_array(X), y, 0.01),
        lambda X, y: riata.solve(X, np.c_[y, -y], 0.01),
        lambda X, y: riata.solve_gram(*centred_gram(X, y), 0.01),
        lambda X, y: riata.solve_stream([(X, y)], 0.01),
        lambda X, y: riata.path(X, y)[-1],
        lambda X, y: riata.relaxed_lasso(X, y).best,
    ],
)
def test_summaries_rank_by_effect(fit):
    lines = repr(fit(VALUES * [1e3, 1, 0.2, 1, 1, 1], TARGET)).splitlines()
    assert [line.split()[0] for line in lines[2:5]] == ["0", "1", "2"]


def test_plots_rank_by_effect():
    axes = riata.path(X * [1e3, 1, 0.2, 1, 1, 1], Y).plot(Figure().subplots(), n_labels=3)
    assert axes.get_legend_handles_labels()[1] == ["f", "e", "d"]


def test_a_fit_stores_nothing_for_unused_columns():
    columns = sp.hstack([sp.csc_array(VALUES), sp.csc_array((40, 100_000))])
    assert len(pickle.dumps(riata.path(columns, TARGET, 5))) < 5000
