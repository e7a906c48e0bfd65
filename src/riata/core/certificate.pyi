from typing_extensions import disjoint_base

from .hessian import Hessian
from .memory import Arena

@disjoint_base
class Certificate(Arena):
    def __init__(self, hessian: Hessian, has_dual: bool) -> None: ...

def exact_residual(tol: float) -> float: ...
