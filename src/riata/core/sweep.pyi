from typing import final

from .certificate import Certificate
from .memory import Arena
from .quadratic import Quadratic

@final
class Sweeper(Arena):
    def __init__(
        self,
        certificate: Certificate,
        by_residual: Quadratic,
        by_covariance: Quadratic,
        seed: object,
    ) -> None: ...
