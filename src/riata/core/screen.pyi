from typing_extensions import disjoint_base

from .memory import Arena
from .working_set import WorkingSet

@disjoint_base
class Screen(Arena):
    def __init__(self, working_set: WorkingSet, shadow_budget: float) -> None: ...
