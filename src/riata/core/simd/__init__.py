"""Vector loops, built once for each instruction set. Importing this chooses one build."""

import importlib
import os
import sys

from ..runtime import usable_builds

SIMD = os.environ.get("RIATA_SIMD") or usable_builds()[0]
if SIMD not in usable_builds():
    raise ImportError(f"RIATA_SIMD must be one of {usable_builds()} here, not {SIMD!r}")
if SIMD != "baseline":
    # Other modules cimport these by name, so they bind to the build registered here.
    for _name in "kernels", "elementwise", "lines", "low_precision":
        sys.modules[f"{__name__}.{_name}"] = importlib.import_module(f"{__name__}.{SIMD}.{_name}")
