from typing import disjoint_base

from ..runtime import Arena

@disjoint_base
class Hessian(Arena): ...
