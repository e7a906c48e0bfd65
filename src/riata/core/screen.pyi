from typing import final

from .memory import Arena
from .working_set import WorkingSet

@final
class Screen(Arena):
    def __init__(self, working_set: WorkingSet, screening_copy_budget: float) -> None: ...
