"""Newton's method on the blocks where the penalty is smooth, by conjugate gradients.

Sweeps find the support; this finishes. With an exact factor, one step is the solution.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from . cimport kernels
from .memory cimport clear, copy
from .penalty cimport Block
from .working_set cimport has_free_columns


cdef class SupportNewton(Arena):
    """Its vectors cover the whole working set, and steps are zero outside the `active` blocks."""

    def __init__(self, Certificate certificate, Preconditioner preconditioner):
        self.certificate, self.hessian = certificate, preconditioner.hessian
        self.working_set, self.penalty = preconditioner.working_set, certificate.penalty
        self.preconditioner = preconditioner

    cdef Py_ssize_t run(self, Quadratic model, Py_ssize_t n_blocks, bint factored,
                        double reduction, Py_ssize_t max_steps) except -1 nogil:
        """Shrink the gradient in the first `n_blocks` by `reduction`. Return the steps taken."""
        cdef Py_ssize_t m = self.working_set.size, n_steps = 0, limiting, v
        cdef double* coef = self.working_set.coef
        cdef double work, slope, curvature, bend, length, limit, error, before = 0, momentum
        cdef double extent
        cdef bint restart = True, walked, blind
        cdef bint kinks = self.penalty.l1_ratio > 0 or self.penalty.lower or self.penalty.upper
        cdef bint flat = factored and self.may_be_flat()
        self.factored = factored
        self.prepare(model, n_blocks)
        error = self.find_downhill()
        cdef double goal = max(reduction * error, self.certificate.noise / 2)
        while error > goal and n_steps < max_steps:
            work = self.working_set.monitor.work
            momentum = 0 if restart else -kernels.dot(m, self.downhill, self.newton_step)
            self.precondition(self.downhill, self.newton_step)
            slope = kernels.dot(m, self.downhill, self.newton_step)
            momentum = 0 if restart else max((slope + momentum) / before, 0.0)  # Polak-Ribiere
            for v in range(m):
                self.direction[v] = self.newton_step[v] + momentum * self.direction[v]
            before = slope
            limit = self.room(coef, self.direction, &limiting) if kinks else INFINITY
            walked = factored and limit < 1
            if walked:
                self.walk()
                limit = 1

            slope = kernels.dot(m, self.downhill, self.direction)
            curvature = self.multiply(model)
            # Less curvature is rounding error, and would send a step far along dependent columns.
            extent = self.extent()
            bend = max(curvature + self.penalty_curvature(), 1e-14 * extent * extent)
            if not slope > 0:
                break
            length = min(slope / bend, limit)
            blind = flat and slope <= self.certificate.noise * extent
            if blind:
                length = min(length, 1.0)  # the slope may be all rounding
            if walked and slope > bend / 2:
                length = 1  # not the best length, but it keeps the zeros
            if self.penalty.curved:
                length = self.backtrack(length, curvature)
            if not (walked and length == 1):
                for v in range(m):
                    self.trial[v] = coef[v] + length * self.direction[v]
                if length == limit:
                    self.stop_at_kink(limiting, self.direction)

            copy(m, self.trial, coef)
            kernels.axpy(model.state_size, length, self.moved_state, model.state)
            kernels.axpy(m, length, self.product, self.correlation)
            self.decrease += length * (slope - length * bend / 2)
            restart = blind or walked or length == limit
            if factored and n_steps and not restart:
                self.preconditioner.waste += self.working_set.monitor.work - work
            n_steps += 1
            error = self.find_downhill() if length > 0 else 0
        return n_steps

    cdef bint may_be_flat(self) noexcept nogil:
        """Whether some columns feel no penalty. If they are dependent, nothing ends a step."""
        cdef double noise = self.certificate.noise
        return has_free_columns(self.working_set) or (
            self.working_set.penalty_value(self.working_set.coef) <= noise * noise / DBL_EPSILON)

    cdef int prepare(self, Quadratic model, Py_ssize_t n_blocks) except -1 nogil:
        cdef Py_ssize_t b, v, m = self.working_set.size
        cdef Block* block
        if self.factored:
            self.preconditioner.update(model)
        self.reserve(&self.active, n_blocks)
        self.reserve(&self.variables, m)
        self.reserve(&self.moved_state, model.state_size)
        self.reserve(&self.correlation, 7 * m)
        self.downhill, self.newton_step = self.correlation + m, self.correlation + 2 * m
        self.direction, self.product = self.correlation + 3 * m, self.correlation + 4 * m
        self.trial, self.scratch = self.correlation + 5 * m, self.correlation + 6 * m
        clear(5 * m, self.correlation)
        self.n_active = self.n_variables = 0
        for b in range(n_blocks):
            if (self.preconditioner.holds[b] != 0 if self.factored
                    else self.preconditioner.is_smooth(b)):
                self.active[self.n_active], block = b, &self.working_set.blocks[b]
                self.n_active += 1
                for v in range(block.start, block.start + block.size):
                    self.variables[self.n_variables] = v
                    self.n_variables += 1
        return model.read(model.state, self.variables, self.n_variables, self.correlation)

    cdef double find_downhill(self) noexcept nogil:
        """Set the objective's negative gradient; return its largest entry, per unit of column."""
        cdef Py_ssize_t i, v
        cdef Block* block
        cdef double largest = 0
        clear(self.working_set.size, self.downhill)
        for i in range(self.n_active):
            block = &self.working_set.blocks[self.active[i]]
            v = block.start
            self.penalty.subgradient(block, self.working_set.coef + v, self.correlation + v,
                                     self.downhill + v)
            for v in range(block.start, block.start + block.size):
                self.downhill[v] = self.correlation[v] - self.downhill[v]
                largest = max(largest, fabs(self.downhill[v]) / self.hessian.length[v])
        return largest

    cdef int precondition(self, const double* right, double* out) except -1 nogil:
        cdef Py_ssize_t i, v
        cdef Block* block
        cdef const double* w
        cdef double bend
        clear(self.working_set.size, out)
        if self.factored:
            return self.preconditioner.solve(right, out)
        for i in range(self.n_active):
            block = &self.working_set.blocks[self.active[i]]
            w, bend = self.working_set.coef + block.start, self.penalty.alpha * block.l2
            if block.size > 1 and block.l1 > 0:  # a norm curves by l1 / |w|
                bend += self.penalty.alpha * block.l1 / sqrt(kernels.dot(block.size, w, w) + 1e-300)
            for v in range(block.start, block.start + block.size):
                out[v] = right[v] / (self.hessian.diagonal[v] + bend)
        return 0

    cdef double room(self, const double* coef, const double* direction,
                     Py_ssize_t* limiting) noexcept nogil:
        """The longest smooth step, and the place in `active` of the block that ends it."""
        return self.working_set.room(self.active, self.n_active, coef, direction, limiting)

    cdef int stop_at_kink(self, Py_ssize_t place, const double* direction) except -1 nogil:
        cdef Py_ssize_t b = self.active[place]
        cdef Block* block = &self.working_set.blocks[b]
        self.penalty.land(block, self.trial + block.start, direction + block.start)
        self.n_active -= 1
        self.active[place], self.active[self.n_active] = self.active[self.n_active], b
        return self.preconditioner.drop(b) if self.factored else 0

    cdef int walk(self) except -1 nogil:
        """Follow Newton steps, leaving each block behind at its kink; `direction` is their sum.

        A share t of a step leaves 1 - t of the gradient, so this needs the factor alone.
        """
        cdef Py_ssize_t m = self.working_set.size, limiting, v
        cdef double length = 0
        copy(m, self.working_set.coef, self.trial)
        while length < 1:
            length = min(self.room(self.trial, self.newton_step, &limiting), 1.0)
            kernels.axpy(m, length, self.newton_step, self.trial)
            if length < 1:
                self.stop_at_kink(limiting, self.newton_step)
                clear(m, self.newton_step)
                self.preconditioner.solve_again(1 - length, self.newton_step)
        for v in range(m):
            self.direction[v] = self.trial[v] - self.working_set.coef[v]
        return 0

    cdef double multiply(self, Quadratic model) except? -1 nogil:
        """product = -X'HX @ direction; return the curvature along the direction."""
        model.multiply(self.direction, self.moved_state)
        model.read(self.moved_state, self.variables, self.n_variables, self.product)
        return -kernels.dot(self.working_set.size, self.direction, self.product)

    cdef double penalty_curvature(self) noexcept nogil:
        cdef Py_ssize_t i, m = self.working_set.size
        cdef Block* block
        clear(m, self.scratch)
        for i in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[i]
            self.penalty.add_curvature(block, self.working_set.coef + block.start,
                                       self.direction + block.start, self.scratch + block.start)
        return kernels.dot(m, self.direction, self.scratch)

    cdef double extent(self) noexcept nogil:
        """The length of `direction`, in columns' norms."""
        kernels.multiply(self.working_set.size, self.direction, self.hessian.length, self.scratch)
        return sqrt(kernels.dot(self.working_set.size, self.scratch, self.scratch))

    cdef double backtrack(self, double length, double curvature) noexcept nogil:
        """Halve the step until it lowers the objective with the true penalty."""
        cdef Py_ssize_t _, m = self.working_set.size
        cdef double before = self.working_set.penalty_value(self.working_set.coef)
        cdef double slope = kernels.dot(m, self.correlation, self.direction)
        for _ in range(20):
            copy(m, self.working_set.coef, self.scratch)
            kernels.axpy(m, length, self.direction, self.scratch)
            if (self.working_set.penalty_value(self.scratch) - before * (1 + 1e-14)
                    <= length * (slope - length * curvature / 2)):
                return length
            length /= 2
        return 0
