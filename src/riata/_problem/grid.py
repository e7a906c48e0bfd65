"""The grid of alphas."""

from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_count, as_floats, as_real

DEFAULT_ALPHAS = 100


class Grid:
    """The alphas that were asked for. An automatic grid waits for alpha_max."""

    def __init__(self, alphas: Any, min_ratio: float | None, shape: tuple[int, int]) -> None:
        self.is_default = alphas is None and min_ratio is None
        self.given: Floats | None = None
        self.n_rows, self.is_wide = shape[0], shape[1] > shape[0]
        self.min_ratio = 1e-2 if self.is_wide else 1e-4
        if alphas is None or isinstance(alphas, (int, np.integer)):
            self.count = as_count(DEFAULT_ALPHAS if alphas is None else alphas, "alphas", 1)
            if min_ratio is not None:
                self.min_ratio = as_real(min_ratio, "alpha_min_ratio", 1e-300, 1)
            return
        if min_ratio is not None:
            raise ValueError("alpha_min_ratio shapes an automatic grid, but alphas were given")
        given = np.atleast_1d(as_floats(alphas, "alphas"))
        if given.ndim != 1 or not given.size or given.min() < 0:
            raise ValueError("alphas must be a count, or a non-empty list with no negative alpha")
        self.given, self.count = np.sort(given)[::-1].copy(), len(given)

    @property
    def lowest(self) -> float:
        return 0.0 if self.given is None else float(self.given[-1])

    def below(self, alpha_max: float) -> Floats:
        return (alpha_max or 1.0) * self.min_ratio ** np.linspace(0, 1, self.count)

    @property
    def per_decade(self) -> int:
        return round((self.count - 1) / -np.log10(self.min_ratio))

    def extended(self, alphas: Floats, count: int) -> Floats:
        """An automatic grid with `count` more alphas."""
        return np.append(alphas, alphas[-1] * 0.1 ** (np.arange(1, count + 1) / self.per_decade))
