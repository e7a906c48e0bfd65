from typing import disjoint_base

import numpy as np

from ..runtime import Arena

@disjoint_base
class Conditioning(Arena):
    def null_space(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

@disjoint_base
class Proof: ...
