"""However data is stored, the fit is the same; bad data is refused with its cause."""

import copy
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_optimal, generic, simulate

import riata


def rebuilt(X, kind, change):
    X = kind(X)
    X.data, X.indices, X.indptr = change(X.data, X.indices, X.indptr)
    return X


def reverse_lines(data, indices, indptr):
    order = np.lexsort((-indices, np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))))
    return data[order], indices[order], indptr


def snapshot(*inputs):
    # A frame caches facts about itself as it is read, so only its values are compared.
    return pickle.dumps([x.to_dict() if isinstance(x, pd.DataFrame) else x for x in inputs])


def read_only(*arrays):
    for array in arrays:
        array.flags.writeable = False
    return arrays


CHANGES = {
    "int64": lambda data, indices, indptr: (data, indices.astype("i8"), indptr.astype("i8")),
    "mixed": lambda data, indices, indptr: (data, indices, indptr.astype("i8")),
    "unsorted": reverse_lines,
    "twice": lambda data, indices, indptr: (data.repeat(2) / 2, indices.repeat(2), indptr * 2),
    "strided": lambda data, indices, indptr: (data.repeat(2)[::2], indices.repeat(2)[::2], indptr),
    "read-only": read_only,
}
STORAGES = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "read-only": lambda X: read_only(X.copy())[0],
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Float64"),
    "pandas-sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": pl.DataFrame,
    "coo": sp.coo_array,
    "lil": sp.lil_matrix,
    **{
        f"{kind.__name__}-{name}": lambda X, kind=kind, change=change: rebuilt(X, kind, change)
        for kind in (sp.csc_matrix, sp.csr_array)
        for name, change in CHANGES.items()
    },
}


@pytest.mark.parametrize("shift", [0, 1e8])
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter_and_is_left_alone(storage, shift):
    X, y, _ = generic(6)
    X[abs(X) < 0.7] = 0
    X[:, 0] += shift
    stored, start, weight = STORAGES[storage](X), np.ones(6), np.ones(40)
    before = snapshot(stored, y, start, weight)
    options = dict(coef_init=start, sample_weight=weight)
    fits = (
        riata.solve(stored, y, 0.1, **options),
        riata.cross_validate(stored, y, alphas=[0.1]).best,
    )
    for fit in fits:
        assert_allclose(fit.coef, [1.950170, -0.812366, 0.560012, 0, 0, 0], atol=1e-6)
        assert_allclose(fit.predict(stored), X @ fit.coef + fit.intercept, atol=1e-6)
    assert snapshot(stored, y, start, weight) == before


@pytest.mark.parametrize("dtype", [bool, "i1", "u2", "i8", "f2", "f4"])
@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
def test_dtypes(dtype, storage):
    X = (
        np.random.default_rng(0).integers(0, 120, (3000, 5)) * (np.arange(3000) % 3 > 0)[:, None]
    ).astype(dtype)
    y = X[:, 0] + np.sin(np.arange(3000))
    if dtype != "f2" or storage is np.array:
        assert_optimal(riata.path(storage(X), y)[-1], X.astype(float), y)


def test_memory_maps(tmp_path):
    X, y, _ = generic(0)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(riata.Design(mapped).values, mapped)
    in_memory = riata.Design(X)  # a bare small array takes a shorter route, with its own rounding
    assert_array_equal(riata.solve(mapped, y, 0.1).coef, riata.solve(in_memory, y, 0.1).coef)


def test_an_empty_sparse_matrix():
    fit = riata.solve(sp.csr_array((4, 3)), [1, 2, 3, 4], 0.1)
    assert fit.intercept == 2.5 and not fit.coef.any()


def spoiled(array, value):
    array = np.array(array, dtype=object if value is None or value is pd.NA else None)
    array.flat[3] = value
    return array


def broken(kind, part, value, place=2):
    matrix = kind(X)
    getattr(matrix, part)[place] = value
    return matrix


X, Y, _ = generic(0)
ONES = np.ones(40)


@pytest.mark.parametrize("function", [riata.solve, riata.path, riata.cross_validate])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": spoiled(X, np.nan)}, "X .*NaN"),
        ({"X": spoiled(X, np.inf), "sample_weight": np.arange(40)}, "X .*infinity"),
        ({"X": sp.csr_array(spoiled(X, np.nan))}, "X .*NaN"),
        ({"X": spoiled(X, 1e200)}, "X .*too large"),
        ({"X": spoiled(X, None)}, "X .*missing"),
        ({"X": pd.DataFrame(spoiled(X, pd.NA)).astype("Float64")}, "X .*missing"),
        ({"X": np.ma.masked_greater(X, 1)}, "X .*missing"),
        ({"X": X.astype(str)}, "X .*text"),
        ({"X": pd.DataFrame(X).assign(a="1")}, "X .*text"),
        ({"X": X * 1j}, "X .*complex"),
        ({"X": sp.csc_array(X * 1j)}, "X .*complex"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"X": X[:, 0]}, "2-dimensional"),
        ({"X": [[1, 2], [3]]}, "rectangular"),
        ({"X": broken(sp.csc_array, "indices", 40)}, "out of range"),
        ({"X": broken(sp.csr_array, "indices", -1)}, "out of range"),
        ({"X": broken(sp.coo_array, "row", 99)}, "not a valid sparse"),
        ({"X": broken(sp.csr_array, "indptr", 0)}, "indptr"),
        ({"X": broken(sp.csr_array, "indptr", 999, -1)}, "indptr"),
        ({"y": spoiled(Y, np.nan)}, "y .*NaN"),
        ({"y": spoiled(Y, pd.NA)}, "y .*missing"),
        ({"y": Y[1:]}, "40 rows, but y has length 39"),
        ({"y": Y, "family": "poisson"}, "y .*negative"),
        ({"y": 0 * Y, "family": "poisson"}, "y is zero"),
        ({"y": Y, "family": "binomial"}, "y .*continuous"),
        ({"y": np.arange(40) % 3, "family": "binomial"}, "multinomial"),
        ({"y": ONES, "family": "binomial"}, "one class"),
        ({"y": Y > 0, "family": "binomial", "sample_weight": Y > 0}, "one class"),
        ({"y": ["a", None] * 20, "family": "multinomial"}, "y .*missing"),
        ({"sample_weight": spoiled(ONES, -1)}, "sample_weight .*negative"),
        ({"sample_weight": spoiled(ONES, np.nan)}, "sample_weight .*NaN"),
        ({"sample_weight": 0 * ONES}, "sample_weight .*zero"),
        ({"sample_weight": ONES[1:]}, "sample_weight .*length"),
        ({"offset": spoiled(ONES, np.inf)}, "offset .*infinity"),
        ({"alpha": -1.0}, "alpha.*negative"),
        ({"alpha": np.nan}, "alpha"),
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"penalty_factor": [-1] * 6}, "penalty_factor .*negative"),
        ({"lower": 1, "upper": 0}, "lower exceeds upper"),
        ({"lower": 1, "penalty_factor": np.inf}, "excludes 0"),
        ({"lower": 0, "feature_groups": [0] * 6}, "cannot go with"),
        ({"feature_groups": [0]}, "feature_groups"),
        ({"coef_init": [0]}, "coef_init"),
        ({"family": "normal"}, "family must be one of"),
        ({"update": "naive"}, "update must be one of"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"n_threads": 0}, "n_threads"),
        ({"dropout": 1}, "dropout"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, cause):
    arguments = {"X": X, "y": Y, "alpha": 0.1, **arguments}
    if function is not riata.solve:
        arguments["alphas"] = [arguments.pop("alpha")]
    with pytest.raises(ValueError, match=cause):
        function(**arguments)


def test_an_unknown_option_is_a_type_error():
    with pytest.raises(TypeError, match="'lambda_'"):
        riata.solve(X, Y, 0.1, lambda_=1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names(frame):
    table = frame(dict(zip("abcdef", X.T, strict=True)))
    fit = riata.solve(table, Y, 0.1)
    assert list(fit.selected) == ["a", "b", "c"] and "\n  b " in repr(fit)
    assert_allclose(fit.predict(table), fit.predict(X))
    with pytest.raises(ValueError, match="found 'b' where 'a'"):
        fit.predict(table[list("bacdef")])
    with pytest.raises(ValueError, match="5 features"):
        fit.predict(X[:, 1:])
    with pytest.raises(ValueError, match="NaN"):
        fit.predict(spoiled(X, np.nan))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], [-1.0, 1.0], [3, 7]])
def test_labels_of_any_type(labels):
    X, y, _ = simulate("binomial")
    fit = riata.solve(X, pd.Series(np.take(labels, y.astype(int))), 0.02, family="binomial")
    assert_allclose(fit.coef, riata.solve(X, y, 0.02, family="binomial").coef)
    assert fit.classes.tolist() == labels
    assert_array_equal(fit.predict(X, kind="class"), np.take(labels, (fit.predict(X) > 0.5) * 1))


def test_proportions_equal_weighted_rows():
    X, share = simulate()[0], np.random.default_rng(0).random(60)
    fit = riata.solve(X, share, 0.01, family="binomial")
    assert_optimal(fit, X, share, family="binomial")
    weight = np.r_[share, 1 - share]
    rows = riata.solve(
        np.r_[X, X], np.arange(120) < 60, 0.01, family="binomial", sample_weight=weight
    )
    assert_allclose(fit.coef, rows.coef, atol=1e-9)


@pytest.mark.parametrize("kind", ["poisson", "multinomial", "multitask"])
def test_results_predict_pickle_and_stay_unchanged(kind):
    X, y, family = simulate(kind)
    path, offset = riata.path(X, y, [0.02, 0.3, 0.1], family=family), np.arange(60) / 60
    assert path.alphas.tolist() == [0.3, 0.1, 0.02] and isinstance(path.coef, sp.csr_array)
    for kept in path, pickle.loads(pickle.dumps(path)), copy.deepcopy(path):
        fit = kept[-1]
        assert repr(kept) == repr(path)
        assert_allclose(kept.predict(X, offset)[:, -1], fit.predict(X, offset))
        link = (X @ fit.coef.T + fit.intercept).T + offset
        assert_allclose(fit.predict(X, offset, kind="link"), link.T)
        for array in kept.alphas, kept.coef.data, fit.coef:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
        with pytest.raises(AttributeError):
            fit.gap = 0


def test_max_nonzero_is_the_only_early_end():
    full, short = riata.path(X, Y), riata.path(X, Y, max_nonzero=3)
    assert len(full) == 100 and len(short) == np.argmax(full.n_nonzero > 3)
    assert_allclose(full.alphas[-1] / full.alphas[0], 1e-4)
    assert_allclose(np.ptp(np.log10(riata.path(X[:5], Y[:5]).alphas)), 2)


@pytest.mark.parametrize("option", ["penalty_factor", "lower", "upper", "feature_groups"])
def test_a_series_is_matched_to_the_columns_by_label(option):
    X, y, _ = simulate(p=4)
    frame = pd.DataFrame(X, columns=list("dcba"))
    values = np.array([0, 0, 0.1, 5]) * (-1 if option == "lower" else 1)
    series = pd.Series(values, frame.columns).sort_index()
    for fit in riata.path, lambda *a, **k: riata.cross_validate(*a, **k).path:
        ours, plain = fit(frame, y, **{option: series}), fit(X, y, **{option: values})
        assert_allclose(ours.coef.toarray(), plain.coef.toarray(), atol=1e-9)
    with pytest.raises(ValueError, match=f"{option} is labelled"):
        riata.solve(frame, y, 0.1, **{option: series.rename({"a": "z"})})


@pytest.mark.parametrize("bad", [np.nan, "text"])
def test_a_frames_bad_column_is_named(bad):
    frame = pd.DataFrame({"good": [1.0, 2, 3], "worse": [1.0, bad, 3]})
    with pytest.raises(ValueError, match="column 'worse'"):
        riata.solve(frame, [1, 2, 3], 0.1)


def test_a_score_is_not_taken_for_a_loss():
    from sklearn.metrics import get_scorer, r2_score

    for scoring in r2_score, get_scorer("r2"):
        with pytest.raises(ValueError, match="lower is better"):
            riata.cross_validate(*simulate()[:2], scoring=scoring)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_predict_refuses_a_flaw_in_an_unused_column(storage, bad):
    X, y, _ = simulate()
    models = riata.solve(X, y, 1e3), riata.path(X, y, [1e3]), riata.Lasso(1e3).fit(X, y)
    X[3, 5] = 1e300
    for model in models:
        assert_allclose(model.predict(storage(X)), y.mean())
    X[3, 5] = bad
    for model in models:
        with pytest.raises(ValueError, match="X contains"):
            model.predict(storage(X))


@pytest.mark.parametrize("number", [float, np.float32, Decimal, Fraction])
def test_numbers_held_as_objects_are_numbers(number):
    X, shares = np.random.default_rng(0).standard_normal((40, 3)), np.arange(40) % 5 / 4
    held = np.array([number(v) if v % 1 else int(v) for v in shares.tolist()], object)
    fit, usual = (riata.solve(X, y, 0.01, family="binomial") for y in (held, shares))
    assert_allclose(fit.coef, usual.coef)
    with pytest.raises(ValueError, match="continuous"):
        riata.solve(X, held, 0.01, family="multinomial")
