from typing_extensions import disjoint_base

from .dense import DenseMatrix
from .matrix import Matrix
from .monitor import Monitor

@disjoint_base
class QuantisedMatrix(Matrix):
    def __init__(self, X: DenseMatrix, monitor: Monitor) -> None: ...
