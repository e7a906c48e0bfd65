"""Sparse logistic regression finds the few features that matter."""

import numpy as np
import scipy.sparse as sp

import riata

rng = np.random.default_rng(0)
X = sp.csr_array(rng.random((4000, 3000)) < 0.05)
score = X[:, :8] @ np.array([4, -4, 3, -3, 4, -4, 3, -3])
y = np.where(score + rng.logistic(size=4000) > 0, "spam", "ham")

cv = riata.cross_validate(X[:3000], y[:3000], family="binomial", patience=10)
fit = cv.best_1se
print(cv, fit, sep="\n\n")
print(f"\nTest accuracy: {np.mean(fit.predict(X[3000:], kind='class') == y[3000:]):.1%}")
assert set(range(8)) <= fit.selected.keys()
