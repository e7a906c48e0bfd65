"""A problem in the solver's terms: the rows, their view or moments, and the grid."""

from .._results.reporting import Iteration

__all__ = ["Iteration"]  # where 0.1.0's pickles look for it
