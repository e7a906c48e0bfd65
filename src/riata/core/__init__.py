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

from .api import solve_plain
from .batch import solve_range
from .certificate import Status, exact_residual
from .cox import Cox as CoxLoss
from .csc import CscMatrix
from .csr import CsrMatrix
from .dense import DenseMatrix
from .draft import IS_QUICK, low_precision_sums, mirror
from .gram import GramLoss, GramMatrix, SparseGramMatrix
from .inverse import invert_root, multiply_out
from .leverage import dense_forms, sparse_forms
from .loss import Binomial as BinomialLoss
from .loss import Gaussian as GaussianLoss
from .loss import Loss
from .loss import Multinomial as MultinomialLoss
from .loss import Poisson as PoissonLoss
from .matrix import LARGE_OFFSET, View
from .monitor import Monitor
from .path import Path as PathLoop
from .penalty import ElasticNet, GroupNorm, Penalty
from .piecewise import Huber as HuberLoss
from .piecewise import SquaredHinge as SquaredHingeLoss
from .point import Point
from .preconditioner import NotSemiDefinite
from .products import RowProducts, centre_sums
from .remote import RemoteLoss, RemoteMatrix
from .solve import NULL_RIDGE_SHARE, Solver
from .thin import compress
from .tweedie import Tweedie as TweedieLoss

__all__ = [
    "IS_QUICK",
    "LARGE_OFFSET",
    "NULL_RIDGE_SHARE",
    "BinomialLoss",
    "CoxLoss",
    "CscMatrix",
    "CsrMatrix",
    "DenseMatrix",
    "ElasticNet",
    "GaussianLoss",
    "GramLoss",
    "GramMatrix",
    "GroupNorm",
    "HuberLoss",
    "Loss",
    "Monitor",
    "MultinomialLoss",
    "NotSemiDefinite",
    "PathLoop",
    "Penalty",
    "Point",
    "PoissonLoss",
    "RemoteLoss",
    "RemoteMatrix",
    "RowProducts",
    "Solver",
    "SparseGramMatrix",
    "SquaredHingeLoss",
    "Status",
    "TweedieLoss",
    "View",
    "centre_sums",
    "compress",
    "dense_forms",
    "exact_residual",
    "invert_root",
    "low_precision_sums",
    "mirror",
    "multiply_out",
    "solve_plain",
    "solve_range",
    "sparse_forms",
]
