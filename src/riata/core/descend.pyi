from typing_extensions import disjoint_base

from .memory import Arena

NOT_A_GRAM_MATRIX: str

@disjoint_base
class Descent(Arena): ...
