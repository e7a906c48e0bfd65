from typing_extensions import disjoint_base

from .hessian import Hessian
from .memory import Arena

@disjoint_base
class Whitener(Arena):
    def __init__(self, hessian: Hessian) -> None: ...
