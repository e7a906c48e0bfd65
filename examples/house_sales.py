"""Least squares, ridge, lasso and elastic net on a table: python house_sales.py sales.csv

The table needs a `price` column. Text columns and `zipcode` are taken as categories.
"""

import sys

import numpy as np
import pandas as pd

import riata

sales = pd.read_csv(sys.argv[1]).drop(columns=["id", "date"], errors="ignore")
categories = [name for name in sales if name == "zipcode" or sales[name].dtype.kind not in "biuf"]
X, y = pd.get_dummies(sales.drop(columns="price"), columns=categories), sales["price"]

# A small training set, where regularising matters.
train = np.random.default_rng(0).permutation(len(y)) < min(len(y) // 2, 3 * X.shape[1])
fits = {"least squares": riata.solve(X[train], y[train], 0)}
for name, l1_ratio in ("ridge", 0), ("lasso", 1), ("elastic net", [0.9, 0.999, 0.99999]):
    cv = riata.cross_validate(X[train], y[train], 10, l1_ratio=l1_ratio, standardize=True)
    fits[name] = cv.best

print(f"{'':14}{'alpha':>10}{'features':>10}{'train RMSE':>12}{'test RMSE':>12}")
for name, fit in fits.items():
    squares = (fit.predict(X) - y) ** 2
    errors = "".join(f"{squares[rows].mean() ** 0.5:12,.0f}" for rows in (train, ~train))
    print(f"{name:14}{fit.alpha:10.3g}{fit.n_nonzero:10}{errors}")
print(fits["lasso"])
