"""The compiled solver. docs/architecture.md describes its parts."""

import importlib
import os
import sys

from .cpu import usable_builds

SIMD = os.environ.get("RIATA_SIMD") or usable_builds()[0]
if SIMD not in usable_builds():
    raise ImportError(f"RIATA_SIMD must be one of {usable_builds()} here, not {SIMD!r}")
if SIMD != "baseline":
    # Other modules cimport these by name, so they bind to the build registered here.
    for _name in "elementary", "kernels", "screen_kernels", "sparse_kernels", "several", "draft":
        sys.modules[f"{__name__}.{_name}"] = importlib.import_module(f"{__name__}.{SIMD}.{_name}")
