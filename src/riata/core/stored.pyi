import numpy as np

def spread_rows(
    values: np.ndarray, columns: np.ndarray, ends: np.ndarray, zeros: np.ndarray
) -> None: ...
def subtract_products(
    values: np.ndarray, columns: np.ndarray, ends: np.ndarray, x: np.ndarray, totals: np.ndarray
) -> None: ...
