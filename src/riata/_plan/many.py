"""Choices for many fits on one X: the folds of a search, and the problems of a batch."""

from .._models.families import Gaussian
from .._models.options import Settings
from .._problem.data import Data
from .._threads import thread_count
from .costs import gram_cost, has_room, row_cost, spare_memory
from .routes import full_gram_pays

FIT_BYTES = 64  # that a fit holds for each row and column
LEAST_FOR_THREADS = 2000  # entries of X


def _is_read_by_columns(data: Data, settings: Settings) -> bool:
    """Whether coordinate descent will read X in memory."""
    by_gradient = settings.solver == "gradient" or settings.batch_size or data.design.is_operator
    return not (by_gradient or data.design.is_remote)


def folds_share_gram(data: Data, settings: Settings, n_folds: int, n_alphas: int) -> bool:
    """Whether one pass should give every fold its Gram matrix."""
    is_squared = type(settings.family) is Gaussian and settings.update != "residual"
    if not (is_squared and _is_read_by_columns(data, settings)):
        return False
    n_fits, n_floats = n_alphas * (n_folds + 1), 4 * (n_folds + 1) * data.design.shape[1] ** 2
    pays = full_gram_pays(data, settings, n_fits, 1.0, gram_cost(data))
    return pays and has_room(settings, n_floats)


def copies_folds(data: Data, settings: Settings) -> bool:
    """Whether a fit will copy most columns anyway, and so gains by shedding held-out rows."""
    if not _is_read_by_columns(data, settings) or data.sparse_copy:
        return False
    n, p = data.design.shape
    is_small = 64 * data.design.size <= spare_memory(data.design, settings)
    return is_small and (p <= n or settings.l1_ratio == 0)


def n_parallel_fits(data: Data, settings: Settings) -> int:
    """As many as there are threads and memory for. A lone fit has the threads to itself."""
    if data.design.size <= LEAST_FOR_THREADS:
        return 1
    n_bytes = FIT_BYTES * sum(data.design.shape) * len(data.y)
    n_fitting = int(spare_memory(data.design, settings) / n_bytes)
    return max(min(thread_count(settings.n_threads), n_fitting), 1)


def batch_shares_gram(data: Data, settings: Settings, entering: float) -> bool:
    """Whether X'X beats each problem's own passes, if this share of the columns enters."""
    n, p = data.design.shape
    if settings.update == "residual" or not has_room(settings, 3 * p * p):
        return False
    passes = 1 + 8 * entering * min(n / p, 1)  # no more columns than rows stay in
    return gram_cost(data) < len(data.y) * (passes * row_cost(data.quickest) + 30 * n)
