from typing_extensions import disjoint_base

from .certificate import Certificate
from .memory import Arena
from .preconditioner import Preconditioner

@disjoint_base
class SupportNewton(Arena):
    def __init__(self, certificate: Certificate, preconditioner: Preconditioner) -> None: ...
