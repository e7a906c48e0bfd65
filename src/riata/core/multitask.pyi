from typing_extensions import disjoint_base

from .hessian import Hessian
from .preconditioner import Preconditioner
from .quadratic import CovarianceUpdates

@disjoint_base
class TaskCovarianceUpdates(CovarianceUpdates):
    def __init__(self, hessian: Hessian) -> None: ...

@disjoint_base
class TaskPreconditioner(Preconditioner):
    def __init__(self, hessian: Hessian) -> None: ...
