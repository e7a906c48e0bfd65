"""What users hold, print, plot and pickle."""

from .fits import Fit, Path, Schema

__all__ = ["Fit", "Path", "Schema"]  # where 0.1.0's pickles look for them
