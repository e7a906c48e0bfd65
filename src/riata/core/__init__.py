"""The compiled solver. docs/architecture.md describes its parts."""

import importlib
import os
import sys

from .cpu import has_avx2

SIMD = "avx2" if has_avx2() and os.environ.get("RIATA_SIMD") != "baseline" else "baseline"
if SIMD == "avx2":
    # Other modules cimport these by name, so they bind to the build registered here.
    for _name in "elementary", "kernels", "screen_kernels":
        sys.modules[f"{__name__}.{_name}"] = importlib.import_module(f"{__name__}.avx2.{_name}")
