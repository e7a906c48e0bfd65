"""Time and peak memory of each feature. asv passes each combination of `params` to each method."""

import numpy as np
from scipy.sparse.linalg import aslinearoperator

import riata

from .generate import dense, response, words

LAYOUTS = {
    "tall": lambda: dense(10_000, 100, 0.7),
    "wide": lambda: dense(300, 4000, 0.5),
    "wide-rows": lambda: np.ascontiguousarray(dense(300, 4000, 0.5)),
    "csc": lambda: words(5000, 20_000, 40).tocsc(),
    "csr": lambda: words(5000, 20_000, 40),
}


class LeastSquares:
    params = (
        ["tall", "wide-rows", "csc"],
        ["cyclic", "random"],
        ["auto", "residual", "covariance"],
    )
    param_names = ("layout", "selection", "update")

    def setup(self, layout, selection, update):
        X = LAYOUTS[layout]()
        self.data, self.options = (
            (X, response(X)),
            dict(selection=selection, update=update, n_threads=1),
        )
        self.alpha = riata.alpha_max(*self.data) / 30

    def time_solve(self, *_):
        riata.solve(*self.data, self.alpha, **self.options)

    def time_path(self, *_):
        riata.path(*self.data, alpha_min_ratio=1 / 30, **self.options)

    def peakmem_solve(self, *_):
        self.time_solve()

    def peakmem_path(self, *_):
        self.time_path()


MODELS = {
    **{name: (name, {"family": name}) for name in ("binomial", "poisson", "multinomial", "huber")},
    **{name: (name, {"family": name}) for name in ("squared_hinge", "gamma", "tweedie", "cox")},
    "joint": ("multinomial", {"family": "multinomial", "joint": True}),
    "multitask": ("multitask", {}),
    "groups": ("gaussian", {}),
    "ridge": ("gaussian", {"l1_ratio": 0}),
    "logistic-ridge": ("binomial", {"family": "binomial", "l1_ratio": 0}),
}


class LowPrecision:
    """Lone fits whose cost is a Gram matrix."""

    params = ("float32", "float64")
    param_names = ("dtype",)

    def setup(self, dtype):
        self.X = dense(8000, 400, 0.5).astype(dtype, "C")
        self.y = response(self.X)

    def time_lasso(self, _):
        riata.solve(self.X, self.y, 1e-3)

    def time_ridge(self, _):
        riata.Ridge().fit(self.X, self.y)

    def time_wide_ridge(self, _):
        riata.Ridge().fit(self.X.T, self.y[:400])


class Models:
    params = (list(MODELS), ["tall", "wide", "csc"])
    param_names = ("model", "layout")

    def setup(self, model, layout):
        X, (kind, options) = LAYOUTS[layout](), MODELS[model]
        groups = np.arange(X.shape[1]) // 5 if model == "groups" else None
        self.data, self.options = (X, response(X, kind)), {**options, "feature_groups": groups}

    def time_path(self, *_):
        riata.path(*self.data, 30, 0.1, n_threads=1, **self.options)


class Choosing:
    params = (["tall", "wide", "csr"], [1, 2])
    param_names = ("layout", "threads")

    def setup(self, layout, _):
        X = LAYOUTS[layout]()
        self.data = X, response(X)

    def time_cross_validate(self, _, threads):
        riata.cross_validate(*self.data, alpha_min_ratio=0.03, n_threads=threads)

    def time_early_stopping(self, _, threads):
        riata.cross_validate(*self.data, patience=5, n_threads=threads)

    def time_estimator(self, _, threads):
        riata.LassoCV(eps=0.03, n_jobs=threads).fit(*self.data)


class Backend:
    def setup(self):
        self.X, self.Y = dense(80, 12), dense(80, 1000, seed=2)
        self.y, self.tall = response(self.X), LAYOUTS["tall"]()
        self.gram, self.fit = (
            (self.X.T @ self.X / 80, self.y @ self.X / 80),
            riata.solve(self.X, self.y, 0.1),
        )
        self.tall_y = response(self.tall)

    def time_small_solve(self):
        riata.solve(self.X, self.y, 0.1)

    def time_predict(self):
        self.fit.predict(self.X)

    def time_gram(self):
        riata.solve_gram(*self.gram, 0.1)

    def time_batch(self):
        riata.solve_many(self.X, self.Y, 0.05, n_threads=1)

    def time_leave_one_out(self):
        riata.leave_one_out(self.tall, self.tall_y, 10)

    def time_stream(self):
        riata.solve_stream(
            zip(np.split(self.tall, 10), np.split(self.tall_y, 10), strict=True), 0.01
        )

    def time_operator(self):
        riata.solve(aslinearoperator(self.tall), self.tall_y, 0.01)

    def time_sgd(self):
        riata.solve(self.tall, self.tall_y, 0.01, batch_size=100, max_iter=3, warn=False)

    def timeraw_import(self):
        return "import riata"
