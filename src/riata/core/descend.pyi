from typing_extensions import disjoint_base

from .certificate import Certificate
from .memory import Arena

NOT_A_GRAM_MATRIX: str

@disjoint_base
class Descent(Arena):
    def __init__(
        self, certificate: Certificate, update: int, seed: object, memory_budget: float
    ) -> None: ...
