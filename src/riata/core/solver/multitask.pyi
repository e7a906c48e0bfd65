from typing import disjoint_base

from ..model.quadratic import CovarianceUpdates
from .support import Preconditioner

@disjoint_base
class TaskCovarianceUpdates(CovarianceUpdates): ...

@disjoint_base
class TaskPreconditioner(Preconditioner): ...
