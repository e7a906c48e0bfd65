"""Penalties: sums over blocks of coefficients. They never see data."""

from libc.math cimport INFINITY, NAN, copysign, fabs, sqrt


cdef class Penalty(Arena):
    """alpha times a convex function of each block, least at zero.

    Columns form groups, of one each by default. A block is a group's coefficients for one output,
    or for all outputs if `joint`. Throughout, `g` is the block's correlation X'theta with a dual
    point.

    Solvers ask for these traits:
    - `has_l1`: some blocks have a kink at zero. `has_l2`: some are strongly convex.
    - `has_bounds`: `lower` or `upper` is given.
    - `common_l1`: every block's l1, or 0 if they may differ.
    - `curvature_varies`: it is not piecewise quadratic.
    - `soft_thresholds`: `prox` is exactly `net_prox`, which a sweep can then inline.
    - `steepness`: if not 0, `entry_level` changes by at most steepness * |dg| / l1. That spares
      the solver from reading all of X each time.
    """

    def __init__(self, Py_ssize_t n_groups, double l1_ratio, factor=None, lower=None, upper=None,
                 group_start=None, group_columns=None, bint joint=False):
        self.n_groups, self.l1_ratio, self.joint = n_groups, l1_ratio, joint
        self.left_out = -1
        self.factor = self.borrow(factor, n_groups)
        self.lower = self.borrow(lower, n_groups)
        self.upper = self.borrow(upper, n_groups)
        self.has_l1, self.has_l2 = l1_ratio > 0, l1_ratio < 1
        self.has_bounds = lower is not None or upper is not None
        self.common_l1 = l1_ratio if factor is None and group_start is None else 0
        if group_start is not None:
            self.group_start = <Py_ssize_t*>self.address(group_start, group_start.nbytes)
            self.group_columns = <Py_ssize_t*>self.address(group_columns, group_columns.nbytes)

    cdef void describe(self, Py_ssize_t group, Block* block) noexcept nogil:
        """Fill in the strengths and bounds. An excluded group has an infinite l1."""
        cdef double factor = self.factor[group] if self.factor else 1
        if group == self.left_out:
            factor = INFINITY
        block.group = group
        block.l1 = factor * self.l1_ratio if factor < INFINITY else INFINITY
        block.l2 = factor * (1 - self.l1_ratio)
        if self.group_start:
            block.l1 *= sqrt(group_size(self, group))
        block.lower = self.lower[group] if self.lower else -INFINITY
        block.upper = self.upper[group] if self.upper else INFINITY

    cdef double value(self, const Block* block, const double* w) noexcept nogil:
        """The block's penalty."""
        self.missing = "value"
        return NAN

    cdef double total(self, const Block* blocks, Py_ssize_t count,
                      const double* coef) noexcept nogil:
        """The sum of `value` over blocks."""
        cdef Py_ssize_t b
        cdef double result = 0
        for b in range(count):
            result += self.value(blocks + b, coef + blocks[b].start)
        return result

    cdef void prox(self, const Block* block, double* z, const double* curvature) noexcept nogil:
        """z = argmin over w of curvature @ (w - z)**2 / 2 + value(w).

        A block of several columns arrives in a rotated basis.
        """
        self.missing = "prox"

    cdef void subgradient(self, const Block* block, const double* w, const double* near,
                          double* out) noexcept nogil:
        """The subgradient at w that is closest to `near`."""
        self.missing = "subgradient"

    cdef double entry_level(self, const Block* block, const double* g) noexcept nogil:
        """The alpha below which the block leaves zero, or the bound that is nearest to zero."""
        self.missing = "entry_level"
        return INFINITY

    cdef double dual_scale(self, const Block* block, const double* w,
                           const double* g) noexcept nogil:
        """A scale, at most 1, that keeps the conjugate finite at scale * g."""
        self.missing = "dual_scale"
        return 0

    cdef double gap(self, const Block* block, const double* w, const double* g,
                    double scale) noexcept nogil:
        """The block's share of the duality gap: value(w) + conjugate(scale * g) - scale * g @ w."""
        self.missing = "gap"
        return NAN

    # The rest is optional. It lets Newton's method finish the fit.

    cdef bint is_smooth(self, const Block* block, const double* w) noexcept nogil:
        return block.group < 0

    cdef void add_curvature(self, const Block* block, const double* w, const double* d,
                            double* out) noexcept nogil:
        """out += Hessian(w) @ d, where the penalty is smooth."""

    cdef double max_step(self, const Block* block, const double* w, const double* d) noexcept nogil:
        """How many times d can be added to w before a kink or a bound."""
        return INFINITY

    cdef void snap_to_breakpoint(self, const Block* block, double* w,
                                 const double* d) noexcept nogil:
        """w has gone its `max_step` along d: put it on the kink or bound exactly."""


cdef inline bint is_held(const Block* block, double w, double g) noexcept nogil:
    """Whether g pushes w against its bound."""
    return w == (block.upper if g > 0 else block.lower)


cdef class ElasticNet(Penalty):
    """l1 |w| + l2 w**2 / 2 on single coefficients, within bounds."""

    def __cinit__(self):
        self.soft_thresholds = type(self) is ElasticNet  # a subclass may have another shape
        self.steepness = self.soft_thresholds

    cdef double value(self, const Block* block, const double* w) noexcept nogil:
        return self.alpha * (block.l1 * fabs(w[0]) + block.l2 * w[0] * w[0] / 2)

    cdef double total(self, const Block* blocks, Py_ssize_t count,
                      const double* coef) noexcept nogil:
        cdef Py_ssize_t b
        cdef double result = 0
        for b in range(count):
            result += ElasticNet.value(self, blocks + b, coef + blocks[b].start)  # inlined
        return result

    cdef void prox(self, const Block* block, double* z, const double* curvature) noexcept nogil:
        z[0] = net_prox(block, self.alpha, curvature[0] * z[0], curvature[0])

    cdef void subgradient(self, const Block* block, const double* w, const double* near,
                          double* out) noexcept nogil:
        cdef double ridge = self.alpha * block.l2 * w[0], l1 = self.alpha * block.l1
        if w[0] != 0 and block.lower < w[0] < block.upper:
            out[0] = ridge + copysign(l1, w[0])
            return
        cdef double low = -INFINITY if w[0] <= block.lower else ridge + (l1 if w[0] > 0 else -l1)
        cdef double high = INFINITY if w[0] >= block.upper else ridge + (-l1 if w[0] < 0 else l1)
        out[0] = min(max(near[0], low), high)

    cdef double entry_level(self, const Block* block, const double* g) noexcept nogil:
        cdef double start = clip(block, 0)
        if is_held(block, start, g[0]):
            return 0
        return fabs(g[0]) / (block.l1 + block.l2 * fabs(start))

    cdef double dual_scale(self, const Block* block, const double* w,
                           const double* g) noexcept nogil:
        cdef double l1 = self.alpha * block.l1
        if fabs(g[0]) <= l1 or self.alpha * block.l2 > 0 or is_held(block, w[0], g[0]):
            return 1
        return l1 / fabs(g[0])

    cdef double gap(self, const Block* block, const double* w, const double* g,
                    double scale) noexcept nogil:
        cdef double l1 = self.alpha * block.l1, l2 = self.alpha * block.l2, slope = scale * g[0]
        cdef double best  # attains the conjugate
        if l2 > 0:
            best = clip(block, soft_threshold(slope, l1) / l2)
        else:
            best = w[0] if fabs(slope) > l1 and is_held(block, w[0], slope) else clip(block, 0)
        return l1 * (fabs(w[0]) - fabs(best)) + (w[0] - best) * (l2 * (w[0] + best) / 2 - slope)

    cdef bint is_smooth(self, const Block* block, const double* w) noexcept nogil:
        return block.lower < w[0] < block.upper and (w[0] != 0 or self.alpha * block.l1 == 0)

    cdef void add_curvature(self, const Block* block, const double* w, const double* d,
                            double* out) noexcept nogil:
        out[0] += self.alpha * block.l2 * d[0]

    cdef double max_step(self, const Block* block, const double* w, const double* d) noexcept nogil:
        if d[0] == 0:
            return INFINITY
        if not self.has_bounds and self.alpha * block.l1 > 0 and w[0] != 0:
            return 2 * fabs(w[0]) / (fabs(d[0]) - d[0] * copysign(1, w[0]))  # no branch on signs
        cdef double edge = block.upper if d[0] > 0 else block.lower
        if (w[0] > 0) != (d[0] > 0) and self.alpha * block.l1 > 0:
            edge = clip(block, 0)
        return max((edge - w[0]) / d[0], 0.0)

    cdef void snap_to_breakpoint(self, const Block* block, double* w,
                                 const double* d) noexcept nogil:
        cdef double bound = block.upper if d[0] > 0 else block.lower
        w[0] = bound if fabs(bound - w[0]) <= fabs(w[0]) else 0


cdef inline double inner(Py_ssize_t size, const double* a, const double* b) noexcept nogil:
    cdef Py_ssize_t i
    cdef double result = 0
    for i in range(size):
        result += a[i] * b[i]
    return result


cdef inline double norm(Py_ssize_t size, const double* a) noexcept nogil:
    return sqrt(inner(size, a, a))


cdef class GroupNorm(Penalty):
    """l1 |w| + l2 |w|**2 / 2 in the block's 2-norm."""

    def __init__(self, *arguments):
        Penalty.__init__(self, *arguments)
        self.curvature_varies, self.steepness = self.has_l1, type(self) is GroupNorm

    cdef double value(self, const Block* block, const double* w) noexcept nogil:
        cdef double length = norm(block.size, w)
        return self.alpha * length * (block.l1 + block.l2 * length / 2)

    cdef void prox(self, const Block* block, double* z, const double* curvature) noexcept nogil:
        # With c = curvature * z and a = curvature + l2, the answer is w = c t / (a t + l1), whose
        # length t solves 1 / |c / (a t + l1)| = 1. That is concave, so Newton rises to the root.
        cdef double l1 = self.alpha * block.l1, l2 = self.alpha * block.l2
        cdef double length = 0, square = 0, slope, denominator, term, step
        cdef Py_ssize_t _, i
        cdef bint even = True
        for i in range(block.size):
            z[i] *= curvature[i]
            square += z[i] * z[i]
            even &= curvature[i] == curvature[0]
        if even:  # the length is soft-thresholded
            length = sqrt(square)
            step = (length - l1) / (length * (curvature[0] + l2)) if length > l1 else 0
            for i in range(block.size):
                z[i] *= step
            return
        if l1 > 0:
            for _ in range(100):
                square = slope = 0
                for i in range(block.size):
                    denominator = 1 / ((curvature[i] + l2) * length + l1)
                    term = (z[i] * denominator) ** 2
                    square += term
                    slope += term * (curvature[i] + l2) * denominator
                if square <= 1:
                    break
                step = (sqrt(square) - 1) * square / slope
                length += step
                if step <= 1e-14 * length:
                    break
        for i in range(block.size):
            z[i] /= curvature[i] + l2 + (l1 / length if l1 > 0 else 0)

    cdef void subgradient(self, const Block* block, const double* w, const double* near,
                          double* out) noexcept nogil:
        cdef double l1 = self.alpha * block.l1, length = norm(block.size, w), scale
        cdef Py_ssize_t i
        if length > 0:
            scale = l1 / length + self.alpha * block.l2
        else:
            w, length = near, norm(block.size, near)
            scale = l1 / length if length > l1 else 1
        for i in range(block.size):
            out[i] = scale * w[i]

    cdef double entry_level(self, const Block* block, const double* g) noexcept nogil:
        return norm(block.size, g) / block.l1

    cdef double dual_scale(self, const Block* block, const double* w,
                           const double* g) noexcept nogil:
        cdef double l1 = self.alpha * block.l1, length = norm(block.size, g)
        return 1 if length <= l1 or self.alpha * block.l2 > 0 else l1 / length

    cdef double gap(self, const Block* block, const double* w, const double* g,
                    double scale) noexcept nogil:
        cdef double l2 = self.alpha * block.l2, conjugate = 0
        if l2 > 0:
            conjugate = soft_threshold(scale * norm(block.size, g), self.alpha * block.l1) ** 2
            conjugate /= 2 * l2
        return self.value(block, w) + conjugate - scale * inner(block.size, g, w)

    cdef bint is_smooth(self, const Block* block, const double* w) noexcept nogil:
        return self.alpha * block.l1 == 0 or inner(block.size, w, w) > 0

    cdef void add_curvature(self, const Block* block, const double* w, const double* d,
                            double* out) noexcept nogil:
        # (l1 / |w|) (I - w w' / |w|**2) + l2 I. Rounding must not leave it indefinite.
        cdef double square = inner(block.size, w, w), curvature = 0, along = 0
        cdef Py_ssize_t i
        if square > 0 and block.size > 1:
            curvature = self.alpha * block.l1 / sqrt(square)
            along = inner(block.size, w, d) / square
        for i in range(block.size):
            out[i] += curvature * (d[i] * (1 + 1e-14) - along * w[i]) + self.alpha * block.l2 * d[i]

    cdef double max_step(self, const Block* block, const double* w, const double* d) noexcept nogil:
        """A step seldom meets zero itself, so stop where it has nothing left along w."""
        cdef double approach = -inner(block.size, w, d)
        if approach <= 0 or self.alpha * block.l1 == 0:
            return INFINITY
        return inner(block.size, w, w) / approach

    cdef void snap_to_breakpoint(self, const Block* block, double* w,
                                 const double* d) noexcept nogil:
        if block.size == 1:  # then it does meet zero
            w[0] = 0


cdef class Variables(Arena):
    """Coefficients, laid out in blocks. There are `size`, and at most `widest` in a block.

    While `frozen`, only the first `n_unpenalised` blocks may move.
    """

    cdef double penalty_value(self, const double* coef) noexcept nogil:
        return self.penalty.total(self.blocks, n_movable(self), coef)

    cdef double max_step(self, const Py_ssize_t* blocks, Py_ssize_t count, const double* coef,
                         const double* direction, Py_ssize_t* limiting) noexcept nogil:
        """The longest smooth step of some blocks, and the place in the list of one that ends it."""
        cdef Py_ssize_t i
        cdef Block* block
        cdef double length, shortest = INFINITY
        for i in range(count):
            block = &self.blocks[blocks[i]]
            length = self.penalty.max_step(block, coef + block.start, direction + block.start)
            if length < shortest:
                shortest, limiting[0] = length, i
        return shortest
