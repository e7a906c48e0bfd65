from .runtime cimport Arena


cdef struct Block:
    # Variables start:start + size of the working set, which the penalty takes together.
    Py_ssize_t start, size
    Py_ssize_t group  # -1 for an intercept
    double l1, l2  # both are multiplied by alpha
    double lower, upper


cdef class Penalty(Arena):
    cdef double alpha, l1_ratio, common_l1
    cdef Py_ssize_t n_groups, left_out
    cdef bint joint, has_l1, has_l2, has_bounds, curvature_varies, soft_thresholds
    cdef double steepness
    cdef const char* missing
    cdef const double* factor
    cdef const double* lower
    cdef const double* upper
    cdef const Py_ssize_t* group_start
    cdef const Py_ssize_t* group_columns

    cdef void describe(self, Py_ssize_t group, Block* block) noexcept nogil
    cdef double value(self, const Block* block, const double* w) noexcept nogil
    cdef double total(self, const Block* blocks, Py_ssize_t count,
                      const double* coef) noexcept nogil
    cdef void prox(self, const Block* block, double* z, const double* curvature) noexcept nogil
    cdef void subgradient(self, const Block* block, const double* w, const double* near,
                          double* out) noexcept nogil
    cdef double entry_level(self, const Block* block, const double* g) noexcept nogil
    cdef double dual_scale(self, const Block* block, const double* w,
                           const double* g) noexcept nogil
    cdef double gap(self, const Block* block, const double* w, const double* g,
                    double scale) noexcept nogil
    cdef bint is_smooth(self, const Block* block, const double* w) noexcept nogil
    cdef void add_curvature(self, const Block* block, const double* w, const double* d,
                            double* out) noexcept nogil
    cdef double max_step(self, const Block* block, const double* w, const double* d) noexcept nogil
    cdef void snap_to_breakpoint(self, const Block* block, double* w,
                                 const double* d) noexcept nogil


cdef inline Py_ssize_t group_size(Penalty penalty, Py_ssize_t group) noexcept nogil:
    return penalty.group_start[group + 1] - penalty.group_start[group] if penalty.group_start else 1


cdef inline Py_ssize_t group_column(Penalty penalty, Py_ssize_t group, Py_ssize_t i) noexcept nogil:
    return penalty.group_columns[penalty.group_start[group] + i] if penalty.group_start else group


cdef inline double clip(const Block* block, double w) noexcept nogil:
    return min(max(w, block.lower), block.upper)


cdef inline double soft_threshold(double z, double threshold) noexcept nogil:
    return z - min(max(z, -threshold), threshold)


cdef inline double net_prox(const Block* block, double alpha, double slope,
                            double curvature) noexcept nogil:
    """The w that minimises curvature * w**2 / 2 - slope * w plus the elastic net."""
    cdef double scale = 1 / (curvature + alpha * block.l2)  # need not wait for the slope
    return clip(block, soft_threshold(slope, alpha * block.l1) * scale)


cdef class Variables(Arena):
    cdef Penalty penalty
    cdef Block* blocks
    cdef Py_ssize_t n_blocks, n_unpenalised, size, widest
    cdef bint frozen
    cdef double* coef

    cdef double penalty_value(self, const double* coef) noexcept nogil
    cdef double max_step(self, const Py_ssize_t* blocks, Py_ssize_t count, const double* coef,
                         const double* direction, Py_ssize_t* limiting) noexcept nogil


cdef inline Py_ssize_t n_movable(Variables variables) noexcept nogil:
    return variables.n_unpenalised if variables.frozen else variables.n_blocks


cdef inline bint is_zero(const Block* block, const double* coef) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(block.start, block.start + block.size):
        if coef[v] != 0:
            return False
    return True
