from ..loss cimport Loss
from ..penalty cimport Block, Penalty, Variables
from ..runtime cimport Arena


cpdef enum Status:
    CONVERGED, OUT_OF_ITERATIONS, STALLED, UNBOUNDED, STOPPED, IMPRECISE, DEPENDENT


cdef struct Source:
    # How far what the solver was given may be from the caller's X and y.
    double amplification  # of the rounding error in a correlation
    double relative_error  # of the objective, from a change of basis
    bint squared  # the loss comes from a Gram matrix
    bint has_rows  # to go back to
    bint has_dual  # if not, the loss is known only up to a constant


cdef struct Rounding:
    # What `classify` found. Errors count as a share of `Certificate.error_of`.
    double shrinkage  # of the dual point, which the L1 terms need
    double square  # the gap that the L2 terms add
    double weak_l1  # the L1 penalty of the weak blocks
    double weak_l2  # the penalty of those that have no L1 term
    double weak_square  # the gap that their L2 terms would add


cdef class Certificate(Arena):
    cdef Variables variables
    cdef Penalty penalty
    cdef Loss loss
    cdef Source source
    cdef Py_ssize_t size, n_weak
    cdef double* correlation
    cdef const double* length
    cdef double* nearest
    cdef Py_ssize_t* weak
    cdef double null_loss, reference, magnitude, noise, snapped, scale, distance, violation
    cdef double loss_value, objective, gap, kkt_residual, penalty_share, share_scale
    cdef Rounding rounding

    cdef int extend(self, const double* length) except -1 nogil
    cdef void calibrate(self, double loss) noexcept nogil
    cdef void assess(self) noexcept nogil
    cdef double penalty_gap(self, double scale) noexcept nogil
    cdef int bound(self, const double* eta, const double* dual, double loss_value,
                   double objective, double outside_scale) except -1 nogil
    cdef bint is_available(self) noexcept nogil
    cdef double relative(self, double gap, double objective) noexcept nogil
    cdef double error(self) noexcept nogil

    cdef double error_of(self, double inflation) noexcept nogil
    cdef Py_ssize_t classify(self, double limit, double inflation) except -1 nogil
    cdef bint has_slack(self, const Block* block, double error) noexcept nogil
    cdef double allowance(self, double inflation, bint may_be_flat) noexcept nogil
    cdef double budget(self, double tol) noexcept nogil
    cdef bint is_settled(self) noexcept nogil
    cdef int conclude(self, double tol, double allowance, int failure) noexcept nogil


cdef inline double tightest(double tol) noexcept nogil:
    """The optimality residual that counts as exact: rounding level, at the default tol."""
    return max(tol * tol, 1e-13)
