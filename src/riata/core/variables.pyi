from typing_extensions import disjoint_base

from .memory import Arena

@disjoint_base
class Variables(Arena): ...
