"""Each of many signals as a mixture of a few atoms of one dictionary."""

import numpy as np
from sklearn.decomposition import sparse_encode

import riata

rng = np.random.default_rng(0)
atoms = rng.standard_normal((128, 64)) / 8
signals = (rng.standard_normal((300, 128)) * (rng.random((300, 128)) < 0.05)) @ atoms

# riata's loss is a mean over the 64 rows, where scikit-learn's is a sum.
codes = riata.solve_many(atoms.T, signals.T, 0.1 / 64, fit_intercept=False)
theirs = sparse_encode(signals, atoms, algorithm="lasso_cd", alpha=0.1)
difference = abs(codes.coef - theirs).max()
print(f"{codes}\n{difference:.0e} from scikit-learn's")
assert difference < 1e-5
