"""One alpha: grow the working set until the certificate holds for all of X."""

from libc.math cimport INFINITY, log2

from ..loss cimport Loss
from ..matrix.base cimport View
from ..model.hessian cimport Hessian
from ..model.screen cimport Screen
from ..model.working_set cimport WorkingSet, has_free_columns
from ..penalty cimport Block, Penalty, is_zero
from ..proof.certificate cimport (
    CONVERGED, OUT_OF_ITERATIONS, STALLED, STOPPED, UNBOUNDED, Certificate, Source, tightest
)
from ..runtime cimport Monitor, export
from ..simd cimport kernels
from .descend cimport Descent
from .newton cimport Newton
from .start cimport EVERY

cdef double LEAST_MARGIN = 0.5, MOST_MARGIN = 2.5  # times the strong rule's
cdef double LOOSE = 0.02  # the tolerance while the working set is unsettled
cdef Py_ssize_t ROUND_TRIP_COLUMNS = 128  # the fewest that are worth a round of communication
cdef double LONGEST_EXTRAPOLATION = 1.5  # times the last move; further out, a line predicts poorly
cdef double CROWDED = 0.35  # share of all blocks in the working set, past which the rest come too
cdef double MARGIN_DECAY = 0.93  # at each alpha, so that a margin that is not needed goes
cdef double NEAR_OPTIMUM = 1e-4  # a relative gap from which one Hessian is enough
NULL_RIDGE_SHARE = 0.005  # of the deviance, explained at the start of a ridge path
cdef Py_ssize_t LONGEST_HORIZON = 12  # alphas that a factor can be expected to serve
cdef int UNFINISHED = -1  # in place of a Status


cdef class Solver(FitState):
    """Fits one alpha after another, each from the last.

    `seed` is None for cyclic sweeps. `source` is the certificate's.
    `callback(alpha, objective, gap)` is called after each check of X, and stops the fit if true.

    The sequential strong rule (Tibshirani et al., 2012) keeps a block for the next alpha if it
    would enter above next_alpha - m * (alpha - next_alpha), with m = 1. Here m is the
    `strong_rule_margin`, which adapts to what late entries have cost.
    """

    def __init__(self, View view, Loss loss, Penalty penalty, Monitor monitor, double tol,
                 Py_ssize_t max_iter, int update, seed, double memory_budget, Source source,
                 ridge=None, callback=None, double screening_copy_budget=0):
        self.penalty, self.tol, self.max_iter, self.callback = penalty, tol, max_iter, callback
        self.working_set = WorkingSet(view, penalty, loss.n_outputs, ridge, monitor,
                                      may_stay_in_place(view, loss, penalty))
        self.certificate = Certificate(self.working_set, loss, source)
        self.descent = Descent(Hessian(self.working_set, loss), self.certificate, update, seed,
                               memory_budget)
        self.planner, self.newton = self.descent.planner, Newton(self.descent)
        self.quasi_newton = QuasiNewton(self.newton)
        self.screen = Screen(self.working_set, screening_copy_budget)
        self.proof = Proof(self.certificate, self.screen, self.planner.memory_budget)
        self.strong_rule_margin = LEAST_MARGIN

    cdef int solve(self, double alpha, double next_alpha, Py_ssize_t n_left,
                   Py_ssize_t n_alphas) except -1 nogil:
        """Fit one alpha, and return a Status. `n_left` of the path's `n_alphas` come after it."""
        cdef double began = self.working_set.monitor.work, first_solved = INFINITY
        cdef Round current = Round(alpha, n_left, n_alphas, not (self.warm or self.last_alpha),
                                   self.tol, 0, self.tol, False, False, False)
        cdef int status = UNFINISHED
        self.predict(&current)
        while status == UNFINISHED:
            self.grow(&current)
            status = self.minimise(&current)
            self.check_the_rest(&current, next_alpha)
            if current.tol == current.goal and not current.rough:
                first_solved = min(first_solved, self.working_set.monitor.work)
            status = self.decide(&current, status)
            if status == UNFINISHED and self.report(False):
                status = STOPPED
        self.n_iter = self.max_iter - self.descent.iterations_left
        if began < first_solved < INFINITY:
            self.adapt_margin((self.working_set.monitor.work - began) / (first_solved - began))
        status = self.proof.conclude(status, self.tol, self.max_iter > 0)
        if not self.stopped:
            self.report(True)
        return status

    cdef int report(self, bint is_proved) except -1 nogil:
        """Tell the callback of the present point, and return whether it asks to stop."""
        if self.callback is None:
            return False
        cdef double gap = self.certificate.gap
        if not is_proved and gap < self.newton.objective:
            gap = min(gap + self.proof.quick_allowance(), self.newton.objective)
        with gil:
            self.stopped = self.callback(self.penalty.alpha, self.newton.objective, gap)
        return self.stopped

    cdef int predict(self, Round* current) except -1 nogil:
        """Start from the last alphas' fits, and have the candidates for this one listed."""
        cdef double alpha = current.alpha, last_step = self.earlier_alpha - self.last_alpha
        self.start()
        if 4 * current.n_left >= self.working_set.view.matrix.passes_in_place:  # it needs so many
            self.working_set.columns.gather_deferred()
        self.penalty.alpha = alpha
        cdef bint starts_from_outside = self.warm and not self.last_alpha
        if starts_from_outside and self.max_iter and self.forget_bad_start():
            current.cold, self.warm = True, False
        if not self.certificate.is_available():  # a small gradient proves little
            current.goal = tightest(self.tol)
        self.descent.iterations_left = self.max_iter
        self.planner.horizon = 1 + (0 if self.newton.loss.curvature_jumps
                                    else min(current.n_left, LONGEST_HORIZON))
        if current.n_alphas > 1:
            self.newton.extrapolate(min((self.last_alpha - alpha) / last_step,
                                        LONGEST_EXTRAPOLATION)
                                    if last_step > 0 else 0)
        if current.n_alphas > 1 and last_step > 0:
            self.quasi_newton.follow_path()
        self.earlier_alpha, self.last_alpha = self.last_alpha, alpha
        cdef bint fits_one_round = self.working_set.columns.remote and (
            self.working_set.view.matrix.n_columns <= ROUND_TRIP_COLUMNS)
        if alpha == 0 or fits_one_round:
            self.admit_where(EVERY, NULL)
        if self.screen.checked_down_to > alpha:
            self.screen.check(self.newton.dual, alpha, current.n_left)
        cdef bint is_ridge = alpha != 0 and not self.penalty.has_l1
        if current.cold and is_ridge and self.newton.loss.curvature_jumps:
            self.approach(alpha, self.mean_curvature() / 100, 10)
        return 0

    cdef int grow(self, Round* current) except -1 nogil:
        """Admit candidates to the working set, and decide how well to solve on it.

        While violators are turned away, a rough fit at a larger alpha shows which ones matter.
        X is then checked once more before the fit is polished, which a late entry would undo.
        """
        cdef Py_ssize_t most = self.screen.n_candidates
        if most and not current.crowded:
            most = growth(self.working_set)
        cdef double turned_away = self.screen.admit(self.screen.checked_down_to, most)
        cdef bint unsettled = current.rough and not self.planner.can_be_exact(self.tol, 1000)
        current.rough = turned_away > current.alpha and self.descent.iterations_left > 0
        current.tol = max(current.goal, LOOSE) if current.rough or unsettled else current.goal
        current.exact = (current.tol == current.goal and not current.rough
                         and self.planner.can_be_exact(self.tol, current.n_alphas))
        if current.rough and not self.warm:
            self.penalty.alpha = max(current.alpha, 0.5 * turned_away)
        return 0

    cdef int minimise(self, Round* current) except -1 nogil:
        """Solve on the working set, and return a Status."""
        cdef bint is_leap = current.cold and current.stage > 4 * self.penalty.alpha > 0
        cdef bint is_wide = self.working_set.columns.count > self.working_set.n_rows
        if is_leap and is_wide and self.penalty.curvature_varies:
            self.approach(self.penalty.alpha, current.stage, 2)
        current.stage = self.penalty.alpha
        if current.exact and current.n_alphas == 1:
            self.quasi_newton.minimise(NEAR_OPTIMUM)
        if not current.exact and self.quasi_newton.minimise(current.tol):
            return CONVERGED
        return self.newton.minimise(current.tol, current.exact, current.rough)

    cdef int check_the_rest(self, Round* current, double next_alpha) except -1 nogil:
        """List the candidates outside the working set, and extend its certificate to them."""
        cdef double alpha = current.alpha
        current.crowded = current.rough and current.n_alphas == 1 and is_crowded(self.working_set)
        if current.crowded:
            self.screen.check(self.newton.dual, alpha / 100, 0)
        elif current.rough:  # about one more round for each halving of alpha
            self.screen.check(self.newton.dual, alpha,
                              current.n_left + 2 + log2(self.penalty.alpha / alpha))
        else:
            self.screen.check(self.newton.dual, self.screening_threshold(alpha, next_alpha),
                              current.n_left)
        if self.penalty.alpha != alpha:
            self.penalty.alpha = alpha
            self.newton.evaluate()
            self.newton.certify()
        return self.certify()

    cdef int decide(self, Round* current, int status) noexcept nogil:
        """The Status to end with, or UNFINISHED."""
        cdef bint complete = self.screen.highest <= current.alpha
        if current.rough:
            return UNFINISHED
        if status == UNBOUNDED:
            return UNBOUNDED
        if self.descent.iterations_left <= 0:
            return OUT_OF_ITERATIONS
        if self.certificate.error() > current.goal:
            return STALLED if complete and current.tol == current.goal else UNFINISHED
        if current.exact:
            return CONVERGED if complete else UNFINISHED
        return UNFINISHED if self.planner.can_be_exact(self.tol, current.n_alphas) else CONVERGED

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
        """The entry alpha above which a block is admitted in good time for the next alpha."""
        # Without rows, a column costs little.
        cdef double margin = 1.5 if self.working_set.columns.rowless else self.strong_rule_margin
        # However coarse or fine the grid, it is between 1% and 15% below the next alpha.
        return min(max(next_alpha - margin * (alpha - next_alpha), 0.85 * next_alpha),
                   0.99 * next_alpha)

    cdef void adapt_margin(self, double overrun) noexcept nogil:
        """Late entries multiplied an alpha's work by `overrun`: look so much further ahead."""
        cdef double margin = MARGIN_DECAY * self.strong_rule_margin * overrun
        self.strong_rule_margin = min(max(margin, LEAST_MARGIN), MOST_MARGIN)

    cdef int certify(self) except -1 nogil:
        """Extend the working set's certificate to the candidates."""
        cdef double alpha = self.penalty.alpha, highest = self.screen.highest
        if highest > alpha:
            self.newton.bound_error(alpha / highest)
            self.certificate.kkt_residual = max(
                self.certificate.kkt_residual,
                self.screen.violation(alpha) / self.certificate.reference)
        return 0

    def alpha_max(self):
        """The least alpha at which the fit is the null model. Call it before any other method.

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
            self.screen.check(self.newton.dual, 0, 0)
            self.screen.measuring = False
            highest, g = self.screen.highest, self.certificate.correlation
            for b in range(self.working_set.n_unpenalised, self.working_set.n_blocks):
                block = &self.working_set.blocks[b]
                if block.l1 > 0:
                    highest = max(highest, self.penalty.entry_level(block, g + block.start))
                else:
                    for v in range(block.start, block.start + block.size):
                        explained += g[v] * g[v] / block.l2
            self.screen.checked_down_to, noise = INFINITY, self.certificate.noise
        if self.newton.loss_value <= noise * noise + 1e-15 * (self.newton.loss.saturated > 0):
            return 0.0
        if has_free_columns(self.working_set) or not self.newton.loss.quadratic:
            highest *= 1 + 1e-11  # the null model was found by iteration, and is not so exact
        return max(highest, explained / self.newton.loss_value / NULL_RIDGE_SHARE)

    def null_dual(self):
        """Fit the unpenalised blocks. Return the bytes of eta and of theta, and the inflation."""
        cdef double inflation
        with nogil:
            self.start()
            self.fit_unpenalised()
            inflation = self.proof.unpenalised_inflation()
        return (export(self.newton.eta, 8 * self.newton.size),
                export(self.newton.dual, 8 * self.newton.size), inflation)

    def null_space(self):
        """As `Conditioning.null_space`, after a fit that was DEPENDENT."""
        return self.proof.conditioning.null_space()

    def inherit_error(self, double relative_error):
        self.certificate.source.relative_error = relative_error

    def duality_gap(self, coef, intercept, double alpha):
        """The gap of any point. Call it before any other method."""
        cdef Py_ssize_t K = self.working_set.n_outputs, p = self.working_set.view.matrix.n_columns
        cdef const double* values = self.borrow(coef, K * p)
        cdef const double* intercepts = self.borrow(intercept, K)
        cdef double objective
        with nogil:
            self.start()
            self.penalty.alpha = alpha
            if not self.load(values, intercepts):
                objective = INFINITY
            else:
                objective = self.newton.objective if self.newton.objective >= 0 else INFINITY
            if not self.newton.objective <= 2 * (self.loss_at_zero + self.penalty_at_zero()):
                self.reset_to_null(self.working_set.n_blocks)  # any point gives a lower bound
            # The dual point is the residual once the unpenalised coefficients are optimal.
            self.fit_unpenalised()
            self.newton.evaluate()
            self.newton.certify()
            self.screen.measuring = True
            self.screen.check(self.newton.dual, alpha, 0)
            self.screen.checked_down_to = 0  # `highest` is exact
            self.certify()
            self.proof.conclude(STALLED, self.tol, self.max_iter > 0)
        if objective == INFINITY:
            return INFINITY
        return max(objective - self.newton.objective, 0.0) + self.certificate.gap


cdef bint may_stay_in_place(View view, Loss loss, Penalty penalty):
    """Whether the fit takes all the columns, and will first try passes over them alone."""
    return (view.matrix.passes_in_place and view.can_centre_implicitly and loss.n_outputs == 1
            and not (loss.quadratic or loss.rows_interact or loss.constant_curvature)
            and not (penalty.has_l1 or penalty.factor))


cdef bint is_crowded(WorkingSet working_set) noexcept nogil:
    """Whether the columns left out are too few to be worth more rounds."""
    cdef Py_ssize_t n_groups = working_set.penalty.n_groups
    return n_groups <= working_set.n_rows and not working_set.columns.remote and (
        working_set.n_blocks >= CROWDED * n_groups * working_set.blocks_per_group)


cdef Py_ssize_t growth(WorkingSet working_set) noexcept nogil:
    """How many blocks may be admitted at once: enough to triple the support, or to start one."""
    cdef Py_ssize_t b, count = 0
    for b in range(working_set.n_blocks):
        count += not is_zero(&working_set.blocks[b], working_set.coef)
    if working_set.columns.remote:
        return max(2 * count, ROUND_TRIP_COLUMNS)
    return max(2 * count, min(max(working_set.penalty.n_groups // 12, 24), 100))
