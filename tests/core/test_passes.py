"""Ways of reading X that only large inputs reach."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference, assert_optimal, simulate

import riata
from riata.core import Monitor, invert_root, multiply_out


def words(n, p, per_row, dtype=np.float64, index_type=np.int32):
    """CSR with word-like frequencies, in no order of columns; and a y that common ones explain."""
    rng = np.random.default_rng(0)
    names = rng.permutation(p)
    columns = names[(p ** rng.random(n * per_row) - 1).astype(int)]
    rows = np.repeat(np.arange(n), per_row)
    X = sp.csr_array((rng.uniform(0.5, 1.5, len(rows)), (rows, columns)), (n, p)).astype(dtype)
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    return X, X[:, names[5:45]] @ rng.standard_normal(40) + rng.standard_normal(n)


def reverse_lines(X):
    lines = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = X.indptr[lines] + X.indptr[lines + 1] - 1 - np.arange(X.nnz)
    return type(X)((X.data[order], X.indices[order], X.indptr), X.shape)


@pytest.mark.parametrize("types", [(np.float64, np.int32), (np.float32, np.int64)])
@pytest.mark.parametrize("kind", ["gaussian", "weighted", "binomial", "multitask"])
def test_very_wide_rows_without_room_for_a_copy(kind, types):
    X, y = words(3000, 140_000, 300 if kind == "gaussian" else 30, *types)
    options = {"family": "binomial" if kind == "binomial" else "gaussian"}
    y = {"binomial": y > 0, "multitask": np.c_[y, y**2]}.get(kind, y)
    if kind == "weighted":
        options.update(sample_weight=np.arange(3000) % 3)
    path = riata.path(X, y, 8, 0.03, memory_budget=1e5, tol=1e-10, **options)
    assert 5 < path.n_nonzero[-1] < 3000
    for fit in path[3], path[-1]:
        assert_optimal(fit, X, y, within=1e-6, **options)
    assert_allclose(path.predict(X)[:, -1], path[-1].predict(X.tocsc()), atol=1e-12)


@pytest.mark.parametrize("arrange", [sp.csc_array, reverse_lines])
@pytest.mark.parametrize("weighted", [False, True])
def test_very_long_columns(weighted, arrange):
    X, y = words(300_000, 20_000, 10)
    X = arrange(X.tocsc())
    options = {"sample_weight": np.arange(len(y)) % 3} if weighted else {}
    one, two = (riata.path(X, y, 3, 0.003, n_threads=n, **options) for n in (1, 2))
    assert_optimal(one[-1], X, y, within=1e-6, **options)
    assert_array_equal(one.coef.toarray(), two.coef.toarray())


def test_nan_is_refused_in_a_row_without_weight():
    X, y, _ = simulate()
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match="column 3"):
        riata.solve(sp.csr_array(X), y, 0.1, sample_weight=np.arange(60) != 7)


LAYOUTS = {
    "float32 rows": lambda X: X.astype(np.float32, "C"),
    "float32 columns": lambda X: X.astype(np.float32, "F"),
    "rows": np.ascontiguousarray,
    "csr": sp.csr_array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("extra", ["none", "many", "origin", "bounds", "groups"])
@pytest.mark.parametrize("kind", ["binomial", "poisson", "huber"])
def test_ridge_that_reads_x_in_place(kind, extra, layout):
    X, y, family = simulate(kind, 1501, 403)
    X[:, 7] = 2.5 * (layout != "csr" and extra != "many")
    options = {
        "many": dict(sample_weight=np.arange(1501) % 3, standardize=True, offset=X[:, 0] / 9),
        "origin": dict(fit_intercept=False),
        "bounds": dict(lower=-0.01),
        "groups": dict(feature_groups=np.arange(403) % 50),
    }.get(extra, {}) | dict(family=family, l1_ratio=0)
    stored = LAYOUTS[layout](X)
    curvature = (np.maximum(y, 1) @ X**2).max() / len(y)
    for fit in riata.path(stored, y, [10, 0.1], **options):
        # A gradient g would let the objective fall by g**2 / 2 over the curvature.
        assert_optimal(
            fit, X, y, within=(2e-6 * (fit.alpha + curvature) * fit.objective) ** 0.5, **options
        )
    best = riata.solve(np.asfortranarray(X), y, 0.1, tol=1e-12, **options)
    assert fit.objective - fit.gap <= best.objective * (1 + 1e-13)
    assert riata.alpha_max(stored, y, **options) == pytest.approx(riata.alpha_max(X, y, **options))


@pytest.mark.parametrize("layout", ["float32 rows", "float32 columns", "rows"])
@pytest.mark.parametrize("n_tasks", [2, 7])
def test_several_tasks_on_long_rows(n_tasks, layout):
    X, y, _ = simulate("multitask", 2101, 1003)
    y = y @ np.random.default_rng(0).standard_normal((3, n_tasks))
    X[:, 1] += 4096
    X = LAYOUTS[layout](X)
    one, two = (riata.solve(X, y, 0.2, update="residual", n_threads=n) for n in (1, 2))
    assert Reference(X, y).violation(one.coef, one.intercept, 0.2) < 1e-6
    assert_array_equal(one.coef, two.coef)


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("kind", ["gaussian", "multitask"])
class TestSparsePredictions:
    def test_equal_dense_ones_whatever_the_order_of_entries(self, kind, storage):
        X, y, _ = simulate(kind, 600, 601)
        fit, half = riata.solve(X, y, 0.01), reverse_lines(storage(X / 2))
        twice = half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr
        assert_allclose(fit.predict(storage(twice, X.shape)), X @ fit.coef.T + fit.intercept)

    @pytest.mark.parametrize("place", [0, 2, -1])
    @pytest.mark.parametrize("index", [-1, 60, 2**31 - 1])
    def test_refuse_an_index_out_of_range(self, kind, storage, index, place):
        X, y, _ = simulate(kind, 60, 60)
        broken = storage(X)
        broken.indices[place] = index
        for model in riata.solve(X, y, 9), riata.path(X, y, 3), riata.Ridge().fit(X, y):
            with pytest.raises(ValueError, match="out of range"):
                model.predict(broken)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_dense_float32_is_predicted_in_full_precision_without_a_wide_copy(order, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40_000, 150)).astype(np.float32, order)
    fit = riata.solve(X[:300], X[:300, :n_outputs].squeeze() + 1, 0.1)
    tracemalloc.start()
    predicted = fit.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert_allclose(predicted, X.astype(float) @ fit.coef.T + fit.intercept, atol=1e-12)
    X[-1, -1] = np.inf
    assert not fit.coef[..., -1].any()
    with pytest.raises(ValueError, match="infinity, in column 149"):
        fit.predict(X)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, sp.csc_array])
def test_a_design_refuses_a_factor_of_the_wrong_length(storage):
    with pytest.raises(ValueError, match="100 columns, but its factor has 105 rows"):
        riata.Design(storage(np.ones((1000, 100)))) @ np.ones(105)


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("width", [2, 3, 4, 5, 7, 8, 14, 16, 35])
def test_sparse_products_of_any_width(storage, width):
    X = storage(words(50, 60, 6, np.float32, np.int64)[0])
    right = np.random.default_rng(0).standard_normal((60, width))
    assert_allclose(riata.Design(X) @ right, X.toarray() @ right, atol=1e-13)


@pytest.mark.parametrize("n_outputs", [2, 3, 5, 21])
@pytest.mark.parametrize(("family", "l1_ratio"), [("multinomial", 0), ("gaussian", 0.5)])
def test_sparse_columns_are_read_once_for_all_outputs(family, l1_ratio, n_outputs):
    X, y = words(1500, 700, 20)
    labels = np.argsort(np.argsort(y)) * n_outputs // len(y)
    y = labels if family == "multinomial" else np.eye(n_outputs)[labels]
    options = dict(family=family, l1_ratio=l1_ratio, sample_weight=np.arange(1500) % 3)
    fit = riata.solve(X, y, 1e-3, update="auto" if l1_ratio == 0 else "residual", **options)
    best = riata.solve(X.toarray(), y, 1e-3, tol=1e-11, **options)
    assert -1e-10 <= fit.objective - best.objective <= fit.gap + 1e-12 <= 1e-6 * fit.objective
    assert_allclose(fit.coef, best.coef, atol=5e-3)


@pytest.mark.parametrize("n", [2, 3, 5, 38, 1031])
@pytest.mark.parametrize("p", [3, 71, 2100])
@pytest.mark.parametrize("offset", [1, 1e4])
def test_rows_that_do_not_fill_a_quartet(n, p, offset):
    rng = np.random.default_rng(0)
    X = (offset + rng.standard_normal((n, p))).astype(np.float32)
    y, weight = rng.standard_normal(n), rng.uniform(1, 2, n)
    options = dict(l1_ratio=0.5, standardize=True, sample_weight=weight, tol=1e-12)
    by_rows, by_columns = (riata.solve(form, y, 0.1, **options) for form in (X, X.copy("F")))
    assert_allclose(by_rows.coef, by_columns.coef, rtol=1e-6, atol=1e-7)
    direction = rng.standard_normal(p)
    assert_allclose(riata.Design(X) @ direction, X @ direction, atol=1e-10 * offset)


@pytest.mark.parametrize("layout", ["float32 rows", "float32 columns", "rows"])
@pytest.mark.parametrize("shape", [(1043, 77), (53, 1100), (9001, 9)])
@pytest.mark.parametrize("width", [2, 3, 4, 5, 7, 14, 32, 33])
def test_dense_products_of_any_width(layout, shape, width):
    rng = np.random.default_rng(0)
    X, right = (rng.standard_normal(shape) + 2).astype(np.float32), rng.random((shape[1], width))
    stored, Y = LAYOUTS[layout](X.astype(float)), rng.standard_normal((shape[0], width))
    product = riata.Design(stored) @ right
    assert_allclose(product, X @ right, atol=1e-11)
    assert product.flags.c_contiguous
    largest = np.linalg.norm(X.T @ (Y - Y.mean(axis=0)), axis=1).max() / len(X)
    assert riata.alpha_max(stored, Y) == pytest.approx(largest, rel=1e-11)


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_tasks", [2, 5, 17])
def test_windows_of_columns_give_the_iterates_of_single_columns(n_tasks, weighted):
    X, _, _ = simulate("gaussian", 1100, 203)
    rng = np.random.default_rng(0)
    Y = X[:, :150] @ rng.standard_normal((150, n_tasks)) + rng.standard_normal((1100, n_tasks))
    options = dict(sample_weight=np.arange(1100) % 3 if weighted else None, max_iter=1)
    options.update(coef_init=np.ones((n_tasks, 203)), fit_intercept=weighted, memory_budget=1e6)
    single = riata.solve(sp.csc_array(X), Y, 0.1, update="residual", **options)
    assert not single.converged
    for update in "residual", "covariance":
        assert_allclose(
            riata.solve(X, Y, 0.1, update=update, **options).coef, single.coef, atol=1e-9
        )


@pytest.mark.parametrize(
    "extra", [{}, {"selection": "random"}, {"feature_groups": np.arange(300) // 20}]
)
@pytest.mark.parametrize("update", ["residual", "covariance"])
def test_many_tasks_in_windows_reach_the_optimum(update, extra):
    X, _, _ = simulate("gaussian", 200, 300)
    Y = X[:, :160] @ np.random.default_rng(0).standard_normal((160, 17))
    fit = riata.path(X, Y, 4, 0.01, update=update, tol=1e-10, **extra)[-1]
    assert fit.coef.any(axis=0).sum() > 128
    assert_optimal(fit, X, Y, within=1e-6, **{k: v for k, v in extra.items() if k != "selection"})


def first_sweeps(X, y, **options):
    options |= dict(max_iter=1, tol=0.1, warn=False, l1_ratio=0.8)
    return riata.solve(X, y, 0.02 * riata.alpha_max(X, y), **options).coef


@pytest.mark.parametrize("extra", [{}, {"lower": -0.05}, {"sample_weight": np.arange(300) % 3}])
def test_sparse_sweeps_give_the_iterates_of_dense_ones(extra):
    X, y, _ = simulate("gaussian", 300, 40)
    X[:, 3] = 0
    sparse, dense = (first_sweeps(A, y, update="residual", **extra) for A in (sp.csc_array(X), X))
    assert np.count_nonzero(dense) > 5
    assert_allclose(sparse, dense, atol=1e-12)


@pytest.mark.parametrize("n_tasks", [2, 3, 4, 7])
@pytest.mark.parametrize("storage", [np.array, sp.csc_array])
def test_covariance_sweeps_over_tasks_give_the_iterates_of_residual_ones(n_tasks, storage):
    X, _, _ = simulate("gaussian", 100, 21)
    Y = X @ np.random.default_rng(0).standard_normal((21, n_tasks))
    by_gram, by_rows = (first_sweeps(storage(X), Y, update=u) for u in ("covariance", "residual"))
    assert np.count_nonzero(by_rows) > 5 * n_tasks
    assert_allclose(by_gram, by_rows, atol=1e-12)


@pytest.mark.parametrize("size", [1, 3, 4, 5, 8, 9, 16, 17, 63, 100, 192, 193, 530])
def test_factors_and_inverses_of_every_size(size):
    rng = np.random.default_rng(size)
    X, y = rng.standard_normal((2 * size + 5, size)), rng.standard_normal(2 * size + 5)
    matrix = X.T @ X / len(X) + 0.1 * np.eye(size)
    fit = riata.solve(X, y, 0.1, l1_ratio=0, fit_intercept=False)
    assert_allclose(fit.coef, np.linalg.solve(matrix, X.T @ y / len(X)), atol=1e-11)
    inverse = matrix.copy()
    invert_root(inverse, Monitor())
    multiply_out(inverse, Monitor())
    assert_allclose(inverse @ matrix, np.eye(size), atol=1e-12)
