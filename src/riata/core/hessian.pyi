from typing_extensions import disjoint_base

from .loss import Loss
from .memory import Arena
from .working_set import WorkingSet

@disjoint_base
class Hessian(Arena):
    def __init__(self, working_set: WorkingSet, loss: Loss) -> None: ...
