"""The compiled solver. docs/architecture.md describes its parts."""

from .api import solve_plain
from .linalg.cholesky import dense_forms, invert_root, multiply_out, sparse_forms
from .linalg.products import RowProducts, centre_sums
from .loss import Gaussian as GaussianLoss
from .loss import Loss
from .losses.cox import Cox as CoxLoss
from .losses.separable import Binomial as BinomialLoss
from .losses.separable import Huber as HuberLoss
from .losses.separable import Multinomial as MultinomialLoss
from .losses.separable import Poisson as PoissonLoss
from .losses.separable import SquaredHinge as SquaredHingeLoss
from .losses.separable import Tweedie as TweedieLoss
from .matrix.base import LARGE_OFFSET, View
from .matrix.csc import CscMatrix
from .matrix.csr import CsrMatrix
from .matrix.dense import DenseMatrix
from .matrix.dense_copies import compress
from .matrix.rowless import GramLoss, GramMatrix, RemoteLoss, RemoteMatrix, SparseGramMatrix
from .penalty import ElasticNet, GroupNorm, Penalty
from .proof.certificate import Point, Status, exact_residual
from .runtime import Monitor, usable_builds
from .simd import SIMD
from .simd.low_precision import IS_QUICK, low_precision_sums, mirror
from .solver.path import Path as PathLoop
from .solver.path import solve_range
from .solver.solve import NULL_RIDGE_SHARE, Solver
from .solver.support import NotSemiDefinite

__all__ = [
    "IS_QUICK",
    "LARGE_OFFSET",
    "NULL_RIDGE_SHARE",
    "SIMD",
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
    "usable_builds",
]
