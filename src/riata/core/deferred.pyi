from typing_extensions import disjoint_base

from .columns import Columns
from .matrix import View
from .monitor import Monitor

@disjoint_base
class DeferredColumns(Columns):
    def __init__(self, view: View, monitor: Monitor) -> None: ...
