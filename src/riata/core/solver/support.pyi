from typing import disjoint_base

from ..runtime import Arena

class NotSemiDefinite(ValueError): ...

@disjoint_base
class Preconditioner(Arena): ...

@disjoint_base
class SupportNewton(Arena): ...
