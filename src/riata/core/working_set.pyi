from typing_extensions import disjoint_base

from .matrix import View
from .memory import Arena
from .monitor import Monitor
from .penalty import Penalty

@disjoint_base
class WorkingSet(Arena):
    def __init__(
        self,
        view: View,
        penalty: Penalty,
        n_outputs: int,
        ridge: object,
        monitor: Monitor,
        defers: bool,
    ) -> None: ...
