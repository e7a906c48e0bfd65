"""The names that pickles use, so that riata's private modules can move.

Classes that `riata` exports are stored under that name, and their parts under this module's.
"""

import sys

from ._inputs.design import DaskDesign, Design, OperatorDesign
from ._models.families import Binomial, Family, Gaussian, Multinomial, Poisson
from ._models.more_families import Cox, Huber, SquaredHinge, Tweedie
from ._results.batch import Batch
from ._results.fits import Columns, Fit, Path, Schema
from ._results.reporting import ConvergenceWarning, Iteration
from ._results.selection import CrossValidation, InformationCriteria

_RESULTS = Fit, Path, CrossValidation, InformationCriteria, Batch, Iteration, ConvergenceWarning
_ARGUMENTS = Design, Family, Huber, Tweedie, Cox
_PARTS = Schema, Columns, OperatorDesign, DaskDesign
_NAMED_FAMILIES = Gaussian, Binomial, Multinomial, Poisson, SquaredHinge
# The modules that 0.1.0's pickles name, and that are gone. This one has all of their classes.
_FORMER = "_batch", "_design", "_families", "_more_families", "_selection"

for _class in (*_RESULTS, *_ARGUMENTS):
    _class.__module__ = "riata"
for _part in (*_PARTS, *_NAMED_FAMILIES):
    _part.__module__ = __name__
sys.modules.update({f"riata.{name}": sys.modules[__name__] for name in _FORMER})
