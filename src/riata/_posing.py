"""Picks the form of problem that suits the data and the options."""

from ._data import Data
from ._options import Settings
from ._problem import Problem, pose
lazy from ._distributed import pose_distributed
lazy from ._gradient import pose_gradient


def pose_any(
    data: Data, settings: Settings, n_alphas: int = 0, lowest: float = 0.0, may_draft: bool = False
) -> Problem:
    design = data.design
    gradient = design.is_operator or settings.batch_size is not None
    if gradient and settings.solver == "coordinate":
        raise ValueError("a LinearOperator and batch_size need solver='gradient'")
    if gradient or settings.solver == "gradient":
        if design.is_remote:
            raise ValueError("gradient methods do not take a Dask array")
        return pose_gradient(data, settings)
    if design.is_remote:
        return pose_distributed(data, settings)
    return pose(data, settings, n_alphas, lowest, may_draft)
