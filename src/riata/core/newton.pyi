from enum import IntEnum

from typing_extensions import disjoint_base

from .memory import Arena

class Status(IntEnum):
    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    STALLED = 2
    UNBOUNDED = 3
    STOPPED = 4

@disjoint_base
class Newton(Arena): ...
