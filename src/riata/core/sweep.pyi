from typing import final

from .certificate import Certificate
from .memory import Arena

@final
class Sweeper(Arena):
    def __init__(self, certificate: Certificate, seed: object) -> None: ...
