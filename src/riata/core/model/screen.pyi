from typing import final

from ..runtime import Arena

@final
class Screen(Arena): ...
