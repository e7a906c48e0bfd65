"""A sparse inverse covariance, by one small lasso for each variable in turn."""

import numpy as np
from sklearn.covariance import graphical_lasso as theirs

import riata


def graphical_lasso(S, alpha):
    W, B, change = S.copy(), np.zeros_like(S), np.inf
    while change > 1e-10:
        before = W.copy()
        for j, others in enumerate(~np.eye(len(S), dtype=bool)):
            Q = W[np.ix_(others, others)]
            B[j, others] = riata.solve_gram(Q, S[j, others], alpha, coef_init=B[j, others]).coef
            W[j, others] = W[others, j] = Q @ B[j, others]
        change = abs(W - before).max()
    return (np.eye(len(S)) - B) / (W.diagonal() - (W * B).sum(axis=1))[:, None]


noise = np.random.default_rng(0).standard_normal((300, 21))
S = np.cov(noise[:, 1:] + 0.5 * noise[:, :-1], rowvar=False)
precision = graphical_lasso(S, 0.15)
difference = abs(precision - theirs(S, 0.15, tol=1e-9, enet_tol=1e-12)[1]).max()
print(f"{np.count_nonzero(np.triu(precision, 1))} edges; {difference:.0e} from scikit-learn's")
assert difference < 1e-6
