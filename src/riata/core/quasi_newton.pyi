from typing_extensions import disjoint_base

from .memory import Arena
from .newton import Newton

@disjoint_base
class QuasiNewton(Arena):
    def __init__(self, newton: Newton) -> None: ...
