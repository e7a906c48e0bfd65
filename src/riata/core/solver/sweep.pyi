from typing import disjoint_base, final

from ..runtime import Arena

@final
class Sweeper(Arena): ...

@disjoint_base
class Anderson(Arena): ...
