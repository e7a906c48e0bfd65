from enum import IntEnum

from typing_extensions import disjoint_base

from .descend import Descent
from .memory import Arena

NOT_A_GRAM_MATRIX: str

class Status(IntEnum):
    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    STALLED = 2
    UNBOUNDED = 3
    STOPPED = 4

@disjoint_base
class Newton(Arena):
    def __init__(self, descent: Descent) -> None: ...
