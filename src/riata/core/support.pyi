from typing_extensions import disjoint_base

from .certificate import Certificate
from .memory import Arena

@disjoint_base
class SupportNewton(Arena):
    def __init__(self, certificate: Certificate) -> None: ...
