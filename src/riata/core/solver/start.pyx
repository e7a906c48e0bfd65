"""Where a fit starts: at the null model, or at given coefficients."""

from libc.math cimport INFINITY

from ..matrix.base cimport scale_of
from ..penalty cimport Block, clip, group_column, group_size
from ..runtime cimport copy

cdef double HOPELESS = 1e3  # times the null objective, past which no intercept saves a start


cdef class FitState(Arena):
    """The parts of one fit or path, which `Solver` builds. It is `warm` once it has been loaded."""

    cdef int start(self) except -1 nogil:
        """Fit the intercept, and admit the blocks that are never screened. Acts only once."""
        cdef Py_ssize_t k
        if self.started:
            return 0
        self.started = True
        self.screen.start()
        self.reserve(&self.null_intercept, self.working_set.n_outputs)
        for k in range(self.working_set.size):
            self.working_set.coef[k] = self.newton.loss.start(k) - self.newton.loss.mean_offset(k)
        self.newton.restart()
        cdef bint guess_is_exact = self.newton.loss.quadratic or self.newton.loss.rows_interact
        if self.working_set.size and not guess_is_exact:
            self.fit_unpenalised()
        copy(self.working_set.size, self.working_set.coef, self.null_intercept)
        self.null_loss = self.certificate.null_loss = self.newton.loss_value
        self.admit_where(UNPENALISED, NULL)
        self.working_set.n_unpenalised = self.working_set.n_blocks
        self.admit_where(NEVER_ZERO, NULL)
        if self.penalty.has_bounds:
            self.newton.restart()
        self.loss_at_zero = self.newton.loss_value
        return 0

    cdef int fit_unpenalised(self) except -1 nogil:
        """Minimise over the intercept and unpenalised blocks, holding the others."""
        self.working_set.frozen = True
        self.descent.iterations_left = max(self.max_iter, 1000)
        # With very many classes or free columns, conjugate gradients get there sooner.
        cdef bint direct = self.newton.hessian.fill_cost(0, self.working_set.n_unpenalised) < 1e8
        self.newton.minimise(1e-7 if direct else 1e-11, direct, False)
        self.working_set.frozen = self.planner.used_factor = False
        self.planner.usual_sweeps, self.planner.overrun = 0, 1
        self.screen.checked_down_to = INFINITY
        return 0

    cdef int admit_where(self, int rule, const double* coef) except -1 nogil:
        cdef Py_ssize_t n_blocks = self.working_set.blocks_per_group, g, b, i, k
        cdef Py_ssize_t width = self.working_set.n_outputs // n_blocks
        cdef Py_ssize_t p = self.working_set.view.matrix.n_columns
        cdef Block block
        cdef bint wanted
        cdef bint all_can_vanish = self.penalty.has_l1 and not (self.penalty.factor
                                                                or self.penalty.has_bounds)
        if rule <= NEVER_ZERO and all_can_vanish:
            return 0
        if rule == UNPENALISED and not self.penalty.factor:
            return 0
        self.screen.n_candidates = 0
        for g in range(self.penalty.n_groups):
            self.penalty.describe(g, &block)
            if not block.l1 < INFINITY:
                continue
            for b in range(n_blocks):
                wanted = (rule == EVERY or rule == UNPENALISED and block.l1 == 0 == block.l2
                          or rule == NEVER_ZERO and (block.l1 == 0 or clip(&block, 0) != 0))
                if rule == NONZERO:
                    for i in range(group_size(self.penalty, g)):
                        for k in range(b, b + width):
                            wanted |= coef[k * p + group_column(self.penalty, g, i)] != 0
                if wanted and not self.working_set.admitted[g * n_blocks + b]:
                    self.screen.propose(g, b, INFINITY)
        self.screen.admit(0, self.screen.n_candidates)
        self.screen.checked_down_to = INFINITY
        return 0

    cdef int load(self, const double* coef, const double* intercept) except -1 nogil:
        """Move to (n_outputs, n_features) coefficients; return whether they were allowed.

        Without an `intercept`, it is chosen so that the mean of eta stays as it is.
        """
        cdef Py_ssize_t b, v, j, k, p = self.working_set.view.matrix.n_columns
        cdef Block* block
        cdef double* w
        cdef double value, centre, scale
        cdef Py_ssize_t n_unplaced = 0
        cdef bint allowed = True, centred = self.working_set.columns.centred
        self.start()
        self.warm = True
        self.working_set.keeps_constants = intercept != NULL
        self.admit_where(NONZERO, coef)
        w = self.working_set.coef
        if intercept and self.working_set.view.fit_intercept:
            copy(self.working_set.n_outputs, intercept, w)
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            if block.group < 0:
                continue
            for v in range(block.start, block.start + block.size):
                j, k = self.working_set.column[v], self.working_set.output[v]
                scale = scale_of(self.working_set.view.scale, j)
                value = coef[k * p + j] / scale
                allowed &= value == clip(block, value)
                value = clip(block, value if self.working_set.view.norm[j] or intercept else 0)
                centre = self.working_set.view.centre[j] * scale
                if intercept and centred:
                    w[k] += value * centre
                elif not intercept and not centred:
                    w[k] -= (value - w[v]) * centre
                w[v] = value
                n_unplaced -= coef[k * p + j] != 0
        for j in range(self.working_set.n_outputs * p):
            n_unplaced += coef[j] != 0
        self.newton.restart()
        return allowed and n_unplaced == 0

    def warm_start(self, coef):
        cdef const double* values = self.borrow(coef, coef.size)
        with nogil:
            self.load(values, NULL)

    cdef int forget_bad_start(self) except -1 nogil:
        """Go back to the null model from a start that is worse, and say so.

        Newton's method comes down an exponential by only one unit of eta a step.
        """
        cdef double at_zero = self.loss_at_zero + self.penalty_at_zero()
        self.newton.evaluate()
        if at_zero < self.newton.objective < HOPELESS * at_zero and self.working_set.n_unpenalised:
            self.fit_unpenalised()  # the start came without its intercept
            self.newton.evaluate()
        if self.newton.objective <= at_zero:
            return False
        self.reset_to_null(self.working_set.n_blocks)
        self.screen.checked_down_to = INFINITY
        return True

    cdef double penalty_at_zero(self) noexcept nogil:
        """It is not 0 if bounds exclude 0."""
        cdef double w, total = 0
        for block in self.working_set.blocks[:self.working_set.n_blocks]:
            w = clip(&block, 0)
            total += self.penalty.value(&block, &w) if w else 0
        return total

    cdef int reset_to_null(self, Py_ssize_t n_blocks) except -1 nogil:
        """Put the first blocks back where they are in the null model."""
        cdef Py_ssize_t v
        for block in self.working_set.blocks[:n_blocks]:
            for v in range(block.start, block.start + block.size):
                self.working_set.coef[v] = (self.null_intercept[v] if block.group < 0
                                            else clip(&block, 0))
        return self.newton.restart()
