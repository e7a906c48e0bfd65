"""One alpha: grow the working set until the certificate holds for all of X."""

from libc.math cimport INFINITY, log2

from . cimport kernels
from .certificate cimport Certificate
from .hessian cimport Hessian
from .loss cimport Loss
from .matrix cimport View, gain_of
from .memory cimport export
from .monitor cimport Monitor
from .newton cimport CONVERGED, OUT_OF_ITERATIONS, STALLED, STOPPED, UNBOUNDED
from .penalty cimport Block, clip, group_column, group_size
from .working_set cimport has_free_columns, is_zero

cdef double LEAST_FORESIGHT = 0.5, MOST_FORESIGHT = 2.5
cdef double LOOSE = 0.02  # the tolerance while the working set is unsettled
cdef Py_ssize_t ROUND_TRIP_COLUMNS = 128  # the fewest that are worth a round of communication
cdef double WILD = 1e8  # times the null model's loss, at a warm start that is no help
NULL_RIDGE_SHARE = 0.005  # of the deviance, explained at the start of a ridge path


cdef enum Rule:
    UNPENALISED, NEVER_ZERO, EVERY, NONZERO


cdef class Solver(Arena):
    """All the state of one fit or path. It starts at the null model, or at `warm_start`.

    `seed` is None for cyclic sweeps. Without `has_dual`, the loss is known only up to a constant.
    `callback(alpha, objective, gap)` is called after each check of X, and stops the fit if true.
    Blocks are admitted ahead of need, by `foresight` times the sequential strong rule's margin.
    """

    def __init__(self, View view, Loss loss, Penalty penalty, Monitor monitor, double tol,
                 Py_ssize_t max_iter, int update, seed, double memory_budget, ridge=None,
                 bint has_dual=True, callback=None, double shadow_budget=0):
        self.penalty, self.tol, self.max_iter, self.callback = penalty, tol, max_iter, callback
        self.working_set = WorkingSet(view, penalty, loss.n_outputs, ridge, monitor,
                                      may_stay_in_place(view, loss, penalty))
        self.descent = Descent(Certificate(Hessian(self.working_set, loss), has_dual), update, seed,
                               memory_budget)
        self.planner, self.newton = self.descent.planner, Newton(self.descent)
        self.quasi_newton = QuasiNewton(self.newton)
        self.screen = Screen(self.working_set, shadow_budget)
        self.checked_down_to, self.foresight = INFINITY, LEAST_FORESIGHT

    cdef int solve(self, double alpha, double next_alpha, Py_ssize_t n_left,
                   Py_ssize_t n_alphas) except -1 nogil:
        """Return a Status. `n_left` of the path's `n_alphas` come after this one."""
        cdef double stage = 0, rest, tol, threshold = self.screening_threshold(alpha, next_alpha)
        cdef double began = self.working_set.monitor.work, first_solved = INFINITY
        cdef bint exact, met, rough = False, crowded = False, unsettled, exhausted
        cdef int status
        cdef Py_ssize_t most
        cdef bint cold = not (self.warm or self.last_alpha)
        self.move_to(alpha, n_left)
        if cold and alpha and self.newton.loss.kinked and self.penalty.l1_ratio == 0:
            self.approach(alpha, self.mean_curvature() / 100, 10)
        while True:
            most = self.screen.n_candidates
            rest = self.screen.admit(self.checked_down_to,
                                     most if crowded or not most else growth(self.working_set))
            # While violators are turned away, the point is only to find out which ones matter.
            # After that, look at X once more before polishing, which a late entry would undo.
            unsettled = rough and not self.planner.can_be_exact(self.tol, 1000)
            rough = rest > alpha and self.descent.iterations_left > 0
            tol = max(self.tol, LOOSE) if rough or unsettled else self.tol
            exact = tol == self.tol and not rough and self.planner.can_be_exact(tol, n_alphas)
            if rough and not self.warm:
                self.penalty.alpha = max(alpha, 0.5 * rest)
            if cold and alpha and stage > 4 * self.penalty.alpha and self.penalty.curved and (
                    self.working_set.columns.count > self.working_set.n_rows):
                self.approach(self.penalty.alpha, stage, 2)
            stage = self.penalty.alpha
            status = CONVERGED
            if exact and n_alphas == 1:
                self.quasi_newton.minimise(1e-4)  # from there, one Hessian is enough
            if exact or not self.quasi_newton.minimise(tol):
                status = self.newton.minimise(tol, exact, rough)
            crowded = rough and n_alphas == 1 and is_crowded(self.working_set)
            if crowded:
                self.check(alpha / 100, 0)
            elif rough:  # about one more round for each halving of alpha
                self.check(alpha, n_left + 2 + log2(self.penalty.alpha / alpha))
            else:
                self.check(threshold, n_left)
            if self.penalty.alpha != alpha:
                self.penalty.alpha = alpha
                self.newton.evaluate()
                self.newton.certify()
            met = self.certify() <= self.tol and not rough
            if not rough and tol == self.tol:
                first_solved = min(first_solved, self.working_set.monitor.work)
            if self.callback is not None:
                with gil:
                    self.stopped = self.callback(alpha, self.newton.objective, self.newton.gap)
            exhausted = self.descent.iterations_left <= 0 and not rough
            if status == UNBOUNDED and not rough:
                break
            if met and (self.stopped or exhausted or exact and self.screen.highest <= alpha
                        or not exact and not self.planner.can_be_exact(self.tol, n_alphas)):
                status = CONVERGED
                break
            if self.stopped or exhausted:
                status = STOPPED if self.stopped else OUT_OF_ITERATIONS
                break
            if not (met or rough) and self.screen.highest <= alpha and tol == self.tol:
                status = STALLED
                break
        self.n_iter = self.max_iter - self.descent.iterations_left
        if began < first_solved < INFINITY:
            self.adapt_foresight((self.working_set.monitor.work - began) / (first_solved - began))
        return status

    cdef int approach(self, double alpha, double start, double factor) except -1 nogil:
        """Come down to alpha in steps, where a leap would cross many kinks a few at a time.

        Rows do so under a weak ridge, and so do a norm's blocks as the fit nears interpolation.
        """
        self.penalty.alpha = start
        while self.descent.iterations_left > 0 and (
                self.penalty.alpha > max(factor * alpha, 1e-11 * start)):
            self.newton.evaluate()
            if not self.quasi_newton.minimise(LOOSE):
                self.newton.minimise(LOOSE, False, False)
            self.penalty.alpha /= factor
        self.penalty.alpha = alpha
        return self.newton.evaluate()

    cdef double mean_curvature(self) noexcept nogil:
        cdef Py_ssize_t p = self.working_set.view.matrix.n_columns
        cdef const double* norm = self.working_set.view.norm
        return kernels.dot(p, norm, norm) / min(p, self.working_set.n_rows)

    cdef double screening_threshold(self, double alpha, double next_alpha) noexcept nogil:
        """The entry level above which a block is admitted in good time for the next alpha."""
        # Without rows, a column costs little.
        cdef double foresight = 1.5 if self.working_set.columns.rowless else self.foresight
        return min(max(next_alpha - foresight * (alpha - next_alpha), 0.85 * next_alpha),
                   0.99 * next_alpha)

    cdef void adapt_foresight(self, double overrun) noexcept nogil:
        """Late entries multiplied an alpha's work by `overrun`: look so much further ahead."""
        self.foresight = min(max(0.93 * self.foresight * overrun, LEAST_FORESIGHT), MOST_FORESIGHT)

    cdef int move_to(self, double alpha, Py_ssize_t n_left) except -1 nogil:
        """Extrapolate along the path, and have the candidates for this alpha listed."""
        cdef double last_step = self.earlier_alpha - self.last_alpha
        self.start()
        if 4 * n_left >= self.working_set.view.matrix.passes_in_place:  # it will need so many
            self.working_set.columns.settle()
        self.penalty.alpha = alpha
        self.descent.iterations_left = self.max_iter
        self.planner.horizon = 1 if self.newton.loss.kinked else 1 + min(n_left, 12)
        self.newton.extrapolate(self.last_alpha, min((self.last_alpha - alpha) / last_step, 1.5)
                                if last_step > 0 else 0)
        if last_step > 0:
            self.quasi_newton.follow_path()
        self.earlier_alpha, self.last_alpha = self.last_alpha, alpha
        if alpha == 0 or self.working_set.columns.remote and (
                self.working_set.view.matrix.n_columns <= ROUND_TRIP_COLUMNS):
            self.admit_where(EVERY, NULL)
        return self.check(alpha, n_left) if self.checked_down_to > alpha else 0

    cdef int check(self, double threshold, double n_to_come) except -1 nogil:
        self.checked_down_to = self.screen.check(self.newton.dual, threshold, n_to_come)
        return 0

    cdef double certify(self) noexcept nogil:
        """Extend the working set's certificate to all of X; return what to compare with tol."""
        cdef double alpha = self.penalty.alpha, highest = self.screen.highest
        if highest > alpha:
            self.newton.bound_error(alpha / highest)
            self.newton.kkt_residual = max(self.newton.kkt_residual, self.screen.violation(alpha)
                                           / self.newton.certificate.reference)
        return self.newton.error()

    cdef int start(self) except -1 nogil:
        """Fit the intercept, and admit the blocks that are never screened. Acts only once."""
        cdef Py_ssize_t k
        if self.started:
            return 0
        self.started = True
        self.screen.start()
        for k in range(self.working_set.size):
            self.working_set.coef[k] = self.newton.loss.start(k)
        self.newton.restart()
        if self.working_set.size and not (self.newton.loss.quadratic or self.newton.loss.entangled):
            self.fit_unpenalised()
        self.null_loss = self.newton.certificate.null_loss = self.newton.loss_value
        self.admit_where(UNPENALISED, NULL)
        self.working_set.n_unpenalised = self.working_set.n_blocks
        self.admit_where(NEVER_ZERO, NULL)
        if self.penalty.lower or self.penalty.upper:
            self.newton.restart()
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
        self.checked_down_to = INFINITY
        return 0

    cdef int admit_where(self, int rule, const double* coef) except -1 nogil:
        cdef Py_ssize_t n_blocks = self.working_set.blocks_per_group, g, b, i, k
        cdef Py_ssize_t width = self.working_set.n_outputs // n_blocks
        cdef Py_ssize_t p = self.working_set.view.matrix.n_columns
        cdef Block block
        cdef bint wanted
        if rule <= NEVER_ZERO and self.penalty.l1_ratio > 0 and not (
                self.penalty.factor or self.penalty.lower or self.penalty.upper):
            return 0
        if rule == UNPENALISED and not self.penalty.factor:
            return 0
        self.screen.n_candidates = 0
        for g in range(self.penalty.n_groups):
            self.penalty.describe(g, &block)
            for b in range(n_blocks if block.l1 < INFINITY else 0):
                wanted = (rule == EVERY or rule == UNPENALISED and block.l1 == 0 == block.l2
                          or rule == NEVER_ZERO and (block.l1 == 0 or clip(&block, 0) != 0))
                for i in range(group_size(self.penalty, g) if rule == NONZERO else 0):
                    for k in range(b, b + width):
                        wanted |= coef[k * p + group_column(self.penalty, g, i)] != 0
                if wanted and not self.working_set.admitted[g * n_blocks + b]:
                    self.screen.propose(g, b, INFINITY)
        self.screen.admit(0, self.screen.n_candidates)
        self.checked_down_to = INFINITY
        return 0

    cdef int load(self, const double* coef, const double* intercept) except -1 nogil:
        """Move to (n_outputs, n_features) coefficients; return whether they were allowed.

        Without an `intercept`, it is chosen so that the mean of eta stays as it is.
        """
        cdef Py_ssize_t b, v, j, k, p = self.working_set.view.matrix.n_columns
        cdef Block* block
        cdef double* w
        cdef double value, centre, gain
        cdef Py_ssize_t n_unplaced = 0
        cdef bint allowed = True, centred = self.working_set.columns.centred
        self.start()
        self.warm = True
        self.working_set.keeps_constants = intercept != NULL
        self.admit_where(NONZERO, coef)
        w = self.working_set.coef
        for k in range(self.working_set.n_outputs * self.working_set.view.fit_intercept):
            w[k] = intercept[k] if intercept else w[k]
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            for v in range(block.start, block.start + block.size * (block.group >= 0)):
                j, k = self.working_set.column[v], self.working_set.output[v]
                gain = gain_of(self.working_set.view.gain, j)
                value = coef[k * p + j] / gain
                allowed &= value == clip(block, value)
                value = clip(block, value if self.working_set.view.norm[j] or intercept else 0)
                centre = self.working_set.view.centre[j] * gain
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
        if self.max_iter and not self.newton.loss.quadratic and not (
                self.newton.loss_value <= WILD * self.null_loss):
            self.forget_start()

    cdef int forget_start(self) except -1:
        """Newton's method comes down an exponential by one unit of eta a step. Go back to rest."""
        cdef Py_ssize_t b, v
        cdef Block* block
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            for v in range(block.start, block.start + block.size):
                self.working_set.coef[v] = (self.newton.loss.start(v) if block.group < 0
                                            else clip(block, 0))
        return self.newton.restart()

    def alpha_max(self):
        """The least alpha at which every penalised block rests. Call it before any other method.

        Ridge has none, and gets the alpha at which the fit is nearly null instead.
        """
        cdef Py_ssize_t b, v
        cdef Block* block
        cdef double highest, explained = 0, noise
        cdef const double* g
        with nogil:
            self.start()
            self.fit_unpenalised()
            self.screen.measuring = True
            self.check(0, 0)
            self.screen.measuring = False
            highest, g = self.screen.highest, self.newton.certificate.correlation
            for b in range(self.working_set.n_unpenalised, self.working_set.n_blocks):
                block = &self.working_set.blocks[b]
                if block.l1 > 0:
                    highest = max(highest, self.penalty.entry_level(block, g + block.start))
                for v in range(block.start, block.start + block.size * (block.l1 == 0)):
                    explained += g[v] * g[v] / block.l2
            self.checked_down_to, noise = INFINITY, self.newton.certificate.noise
        if self.newton.loss_value <= noise * noise:
            return 0.0
        if has_free_columns(self.working_set) or not self.newton.loss.quadratic:
            highest *= 1 + 1e-11  # the null model was found by iteration, and is not so exact
        return max(highest, explained / self.newton.loss_value / NULL_RIDGE_SHARE)

    def null_dual(self):
        """Fit the unpenalised blocks; return the loss and the dual point's bytes."""
        with nogil:
            self.start()
            self.fit_unpenalised()
        return self.newton.loss_value, export(self.newton.dual, 8 * self.newton.size)

    def loss_gap(self, double scale):
        """The largest feasible scale of that dual point up to `scale`, and the loss's gap there."""
        scale = min(scale, self.newton.loss.dual_limit(self.newton.dual))
        return scale, self.newton.loss_gap(scale)

    def duality_gap(self, coef, intercept, double alpha):
        """The gap of any point. Call it before any other method."""
        cdef Py_ssize_t K = self.working_set.n_outputs, p = self.working_set.view.matrix.n_columns
        cdef const double* values = self.borrow(coef, K * p)
        cdef const double* intercepts = self.borrow(intercept, K)
        cdef double objective
        cdef bint allowed
        with nogil:
            self.start()
            self.penalty.alpha = alpha
            allowed = self.load(values, intercepts)
            objective = self.newton.objective
            # The dual point is the residual once the unpenalised coefficients are optimal.
            self.fit_unpenalised()
            self.newton.evaluate()
            self.newton.certify()
            self.screen.measuring = True
            self.check(alpha, 0)
            self.certify()
        if not allowed:
            return INFINITY
        return max(objective - self.newton.objective, 0.0) + self.newton.gap


cdef bint may_stay_in_place(View view, Loss loss, Penalty penalty):
    """Whether the fit takes all the columns, and will first try passes over them alone."""
    return (view.matrix.passes_in_place and view.mild and loss.n_outputs == 1
            and not (loss.quadratic or loss.entangled or loss.constant_curvature)
            and not (penalty.l1_ratio or penalty.factor))


cdef bint is_crowded(WorkingSet working_set) noexcept nogil:
    """Whether the columns left out are too few to be worth more rounds."""
    cdef Py_ssize_t n_groups = working_set.penalty.n_groups
    return n_groups <= working_set.n_rows and not working_set.columns.remote and (
        working_set.n_blocks >= 0.35 * n_groups * working_set.blocks_per_group)


cdef Py_ssize_t growth(WorkingSet working_set) noexcept nogil:
    """How many blocks may be admitted at once: enough to triple the support, or to start one."""
    cdef Py_ssize_t b, count = 0
    for b in range(working_set.n_blocks):
        count += not is_zero(&working_set.blocks[b], working_set.coef)
    if working_set.columns.remote:
        return max(2 * count, ROUND_TRIP_COLUMNS)
    return max(2 * count, min(max(working_set.penalty.n_groups // 12, 24), 100))
