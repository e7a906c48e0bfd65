"""Keep the features that the lasso selects on most random halves of the rows."""

import numpy as np

import riata

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 500))
y = X[:, :5].sum(axis=1) + 1.5 * rng.standard_normal(200)

halves = rng.permuted(np.tile(np.arange(200) < 100, (200, 1)), axis=1).T  # one column per fit
fits = riata.solve_many(X, np.tile(y[:, None], 200), 0.4, sample_weight=halves)
frequency = (fits.coef != 0).mean(axis=0)
stable = np.flatnonzero(frequency > 0.7).tolist()
print(f"{fits}\nSelected on over 70% of the halves: {stable}")
assert stable == [0, 1, 2, 3, 4]
