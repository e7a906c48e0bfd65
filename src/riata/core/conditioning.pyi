import numpy as np
from typing_extensions import disjoint_base

from .memory import Arena
from .working_set import WorkingSet

@disjoint_base
class Conditioning(Arena):
    def __init__(self, working_set: WorkingSet) -> None: ...
    def null_space(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
