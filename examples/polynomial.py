"""A noisy curve going from underfit to overfit: python polynomial.py [picture.png]"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from numpy.polynomial.polynomial import polyvander

import riata

x, grid = np.linspace(-1, 1, 25), np.linspace(-1, 1, 200)
samples = np.sin(4 * x) + 0.4 * np.random.default_rng(0).standard_normal((100, len(x)))
alphas, truth = np.geomspace(1, 1e-10, 41), np.sin(4 * grid)
X, X_grid = polyvander(x, 16)[:, 1:], polyvander(grid, 16)[:, 1:]

curves = np.array([riata.path(X, y, alphas, l1_ratio=0).predict(X_grid).T for y in samples])
bias, variance = ((curves.mean(axis=0) - truth) ** 2).mean(axis=1), curves.var(axis=0).mean(axis=1)
best = np.argmin(bias + variance)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
left.plot(x, samples[0], "k.")
for k, name in (2, "underfit"), (best, "best"), (-1, "overfit"):
    left.plot(grid, curves[0, k], label=f"{name}, alpha = {alphas[k]:.0e}")
    print(f"{name:9} alpha {alphas[k]:.0e}  bias^2 {bias[k]:.3f}  variance {variance[k]:.3f}")
left.set(ylim=(-2.8, 2), xlabel="x", ylabel="y")
left.legend(loc="lower center", fontsize="small")
right.loglog(alphas, np.c_[bias, variance, bias + variance], label=["bias²", "variance", "sum"])
right.set(xlabel="alpha", ylabel="squared error", xlim=alphas[[0, -1]])
right.legend()
figure.savefig(sys.argv[1], dpi=90) if len(sys.argv) > 1 else plt.show()
