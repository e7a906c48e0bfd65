from typing_extensions import disjoint_base

from .certificate import Certificate
from .memory import Arena

@disjoint_base
class Sweeper(Arena):
    def __init__(self, certificate: Certificate, seed: object) -> None: ...
