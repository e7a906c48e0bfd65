from typing import final

from .columns import Columns
from .matrix import View
from .monitor import Monitor

@final
class DeferredColumns(Columns):
    def __init__(self, view: View, monitor: Monitor) -> None: ...
