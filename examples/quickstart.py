"""A lasso path on a sparse matrix with a million columns, of which thirty matter."""

import time

import numpy as np
import scipy.sparse as sp

import riata

rng = np.random.default_rng(0)
n_rows, n_columns, per_row = 200_000, 1_000_000, 25
words = (50 * (n_columns / 50) ** rng.random(n_rows * per_row) - 50).astype(np.int32)
rows = np.arange(n_rows, dtype=np.int32).repeat(per_row)
X = sp.csr_array((np.ones(len(words), np.float32), (rows, words)), (n_rows, n_columns))
truth = np.zeros(n_columns)
truth[rng.choice(1000, 30, replace=False)] = rng.choice([-1, 1], 30)
y = X @ truth + 0.5 * rng.standard_normal(n_rows)

start = time.perf_counter()
path = riata.path(X, y)
print(f"{n_rows:,} x {n_columns:,}, {X.nnz:,} entries: {time.perf_counter() - start:.2f} s\n")
print(path, "\n")
k = np.argmax(path.n_nonzero >= 30)
found = np.count_nonzero(path[k].coef * truth)
print(f"At alpha = {path.alphas[k]:.2g}, {found} of the {path.n_nonzero[k]} selected are right.")
print(f"Every objective is provably within {(path.gap / path.objective).max():.0e} of its minimum.")
