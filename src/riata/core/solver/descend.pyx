"""The innermost loop: minimise the quadratic model plus the penalty over the working set."""

from libc.math cimport INFINITY, isfinite, log10, sqrt

from ..matrix.dense_copies cimport DenseColumns
from ..penalty cimport n_movable
from ..proof.certificate cimport tightest
from ..runtime cimport copy

from ..model.quadratic import FullResidualUpdates, WindowUpdates
from .multitask import TaskCovarianceUpdates, TaskPreconditioner
from .support import NotSemiDefinite

__all__ = []
cdef double EXACTNESS_ALLOWANCE = 4e7  # nanoseconds that a whole path may spend on being exact
cdef double ROUGH = 0.01  # of the decrease made, what a last sweep adds to a rough solution
cdef double EXACT_SWEEPS = 30  # that reach rounding level, if sweeps do well
cdef double FIRST_ERROR = 0.1  # the relative gap that is assumed until one has been measured
cdef double LEAST_FORECAST = 5e4  # nanoseconds; below it, overheads swamp any overrun
cdef double SWEEP_BELIEF_DECAY = 0.97  # so that slow sweeps now and then get another try


cdef enum:
    READ_INTERVAL = 12  # most sweeps between two looks at the gap
    FIRST_INTERVAL = 4  # and before the first, if blocks are inactive or nothing predicts the gap
    SETTLING_SWEEPS = 8  # most sweeps before a Newton step, while they keep zeroing coefficients
    EXACT_ROUNDS = 40  # most rounds spent on exactness once the tolerance is met


cdef class Planner:
    """Chooses between sweeps alone and Newton steps, and between the two updates, by their cost.

    Costs are nanoseconds per alpha. What is built now serves about `horizon` alphas.
    It learns how many sweeps an alpha takes, `usual_sweeps`, and by what factor Newton steps
    `overrun` their forecast.
    """

    def __init__(self, Sweeper sweeper, Preconditioner preconditioner,
                 ResidualUpdates residual_updates, CovarianceUpdates covariance_updates, int update,
                 double memory_budget):
        self.hessian, self.sweeper, self.preconditioner = sweeper.hessian, sweeper, preconditioner
        self.residual_updates, self.covariance_updates = residual_updates, covariance_updates
        self.update, self.memory_budget = <Update>update, memory_budget
        if self.hessian.columns.applies_gram:
            self.update = RESIDUAL
        elif self.hessian.columns.rowless:
            self.update, self.memory_budget = COVARIANCE, INFINITY
        self.horizon = self.overrun = 1

    cdef double expected_sweeps(self, double tol) noexcept nogil:
        if self.hessian.columns.rowless and self.horizon > 1 and not self.goes_stale():
            # Beside forming the Gram matrix either way is cheap, so favour the more accurate.
            return max(self.usual_sweeps, 24.0)
        if self.usual_sweeps:
            return self.usual_sweeps
        if self.horizon == 1 and not self.hessian.loss.quadratic:
            return 5  # the first expansions are soon replaced
        return 2 - 2 * log10(max(tol, 1e-16))

    cdef bint goes_stale(self) noexcept nogil:
        """Whether the penalty's curvature changes, so that a factor is only a preconditioner."""
        return self.hessian.working_set.penalty.curvature_varies or (
            self.hessian.working_set.penalty.has_l2 and self.hessian.loss.quadratic)

    cdef double model_cost(self, bint covariance, FactorUpdate plan, double horizon) noexcept nogil:
        """The Hessian's entries, and the sweeps between Newton steps."""
        if not self.allows(covariance):
            return INFINITY
        if covariance:
            return (4 * self.sweeper.cost(self.covariance_updates) + self.hessian.fill_cost(
                self.covariance_updates.n_cached(), self.hessian.working_set.size) / horizon)
        return (5 * self.sweeper.cost(self.residual_updates)
                + self.hessian.fill_cost(plan.kept, plan.size) / horizon)

    cdef bint allows(self, bint covariance) noexcept nogil:
        if self.update != AUTO:
            return covariance == (self.update == COVARIANCE)
        return not covariance or self.fits_in_memory(self.hessian.working_set.size
                                                     // self.hessian.n_tasks)

    cdef bint fits_in_memory(self, double size) noexcept nogil:
        """For a Gram matrix and its factor."""
        return 16 * size * size + self.hessian.columns.cross_bytes <= self.memory_budget

    cdef bint prefers_covariance(self) noexcept nogil:
        if self.update != AUTO:
            return self.update == COVARIANCE
        cdef FactorUpdate plan = self.preconditioner.plan()
        return (self.model_cost(True, plan, self.horizon)
                <= self.model_cost(False, plan, self.horizon))

    cdef bint starts_with_covariance(self) noexcept nogil:
        if not self.allows(True):
            return False
        if self.update == COVARIANCE or self.hessian.loss.rows_interact:
            return True  # for such a loss, one residual sweep costs as much as the Gram matrix
        cdef double cached = self.covariance_updates.n_cached()
        if self.used_factor or not cached:
            return cached and self.prefers_covariance()
        # Sweeps are doing well. The Gram matrix is worth keeping up only if it speeds them enough.
        return not self.hessian.loss.quadratic and (
            self.usual_sweeps * (self.sweeper.cost(self.residual_updates)
                                 - self.sweeper.cost(self.covariance_updates))
            > self.hessian.fill_cost(cached, self.hessian.working_set.size) / 2)

    cdef double newton_cost(self, double horizon) noexcept nogil:
        """Solving with Newton steps from here on."""
        cdef FactorUpdate plan = self.preconditioner.plan()
        cdef double side = plan.size / self.preconditioner.n_tasks
        if not self.fits_in_memory(side * (1 if self.preconditioner.n_tasks == 1 else 1.5)):
            return INFINITY
        cdef double factoring = self.preconditioner.forecast(plan, horizon)
        horizon = self.preconditioner.lifetime(horizon)
        return self.overrun * (factoring + min(self.model_cost(True, plan, horizon),
                                               self.model_cost(False, plan, horizon)))

    cdef bint can_be_exact(self, double tol, double n_alphas) noexcept nogil:
        """Whether Newton steps down to rounding level are affordable."""
        cdef double allowance = EXACTNESS_ALLOWANCE / n_alphas
        allowance *= min(-log10(tol) / 6, 1.0) ** 4  # a loose tol asks for speed
        if self.hessian.loss.quadratic:
            # A factor that is updated, and not rebuilt, may still beat sweeps.
            if self.used_factor and self.preconditioner.n_tasks == 1:
                allowance = max(allowance,
                                self.usual_sweeps * self.sweeper.cost(self.residual_updates))
            return self.newton_cost(self.horizon) <= allowance
        if not self.hessian.working_set.penalty.has_l1:  # there is no support to get right
            allowance = min(allowance, EXACTNESS_ALLOWANCE / 10)
        # A non-quadratic loss takes a few more steps, some with a new Hessian.
        allowance -= 2 * self.hessian.fill_cost(0, self.hessian.working_set.size)
        return allowance > 0 and 2 * self.newton_cost(1) / self.overrun <= allowance

    cdef void learn_from_newton(self, double tol, double n_plain, double overrun) noexcept nogil:
        """A descent turned to Newton steps after `n_plain` sweeps, and overran by this factor."""
        cdef double expected = self.expected_sweeps(tol)
        self.usual_sweeps = 4 * n_plain if n_plain > expected else SWEEP_BELIEF_DECAY * expected
        if not self.hessian.loss.quadratic:
            self.usual_sweeps = max(self.usual_sweeps, 8.0)
        if self.goes_stale():  # otherwise the forecast is good
            self.overrun = min(max(self.overrun * overrun ** 0.3, 1.0), 100.0)

    cdef void learn_from_sweeps(self, double n_sweeps) noexcept nogil:
        self.usual_sweeps, self.overrun = n_sweeps, self.overrun ** 0.95


cdef ResidualUpdates new_residual_updates(Hessian hessian, bint shuffled):
    is_separable = not (hessian.loss.outputs_interact or hessian.loss.rows_interact)
    if not is_separable or hessian.working_set.ridge:
        return FullResidualUpdates(hessian)
    is_long_and_dense = isinstance(hessian.columns, DenseColumns) and hessian.n_rows >= 128
    goes_in_order = not (shuffled or hessian.working_set.penalty.group_start)
    if hessian.n_tasks > 1 and is_long_and_dense and goes_in_order:
        return WindowUpdates(hessian)
    return ResidualUpdates(hessian)


cdef class Descent(Arena):
    """`progress` is the length of the last sweep's step, and `decrease` what sweeps have gained.

    Once `factored`, each round ends in a Newton step. The first `n_current` correlations of the
    covariance model match the coefficients.
    """

    def __init__(self, Hessian hessian, Certificate certificate, int update, seed,
                 double memory_budget):
        self.certificate, self.hessian, self.working_set = certificate, hessian, hessian.working_set
        self.anderson = Anderson()
        cdef bint tasks = self.hessian.n_tasks > 1
        cdef bint by_column = tasks and not self.working_set.penalty.group_start
        self.support = SupportNewton(
            certificate, (TaskPreconditioner if by_column else Preconditioner)(self.hessian))
        self.model = self.residual_updates = new_residual_updates(self.hessian, seed is not None)
        self.covariance_updates = (TaskCovarianceUpdates if tasks
                                   else CovarianceUpdates)(self.hessian)
        self.sweeper = Sweeper(self.hessian, certificate, self.covariance_updates, seed)
        self.planner = Planner(self.sweeper, self.support.preconditioner, self.residual_updates,
                               self.covariance_updates, update, memory_budget)
        if self.planner.update == COVARIANCE:
            self.model = self.covariance_updates

    cdef int run(self, Goal goal) except -1 nogil:
        """Descend in rounds of sweeps and a step on the support. Leave the certificate current."""
        cdef double work = 0, forecast = 0
        self.begin(goal)
        while True:
            self.sweep_awhile()
            if self.factored and not forecast and self.planner.goes_stale():
                work, forecast = self.working_set.monitor.work, self.planner.newton_cost(1)
            self.step_on_support()
            self.review()
            if self.is_finished():
                break
        self.teach_planner(self.working_set.monitor.work - work, forecast)
        self.n_current = self.working_set.size if self.model is self.covariance_updates else 0
        return 0

    cdef int begin(self, Goal goal) except -1 nogil:
        if not self.working_set.frozen:
            self.working_set.columns.gather_deferred()
        self.goal, self.progress, self.last_error = goal, 0, FIRST_ERROR
        self.factored = goal.exact and not (self.working_set.penalty.curvature_varies
                                            or self.may_sweep())
        self.n_sweeps = self.n_plain = self.n_rounds = self.n_rounds_met = self.anderson.count = 0
        self.decrease = self.support.decrease = 0
        self.certificate.calibrate(goal.loss)
        if self.has_stale_factor():
            # From a start that is off, sweeps would let in blocks that must then be walked out.
            self.support.run(self.model, self.working_set.n_blocks, True, 0.01, 4)
        return 0

    cdef int review(self) except -1 nogil:
        """Find the model's gap, and how it compares with the length of a sweep's step."""
        cdef double excess = 0, penalty = self.working_set.penalty_value(self.working_set.coef)
        self.read(self.model)
        if not self.factored:
            self.anderson.check_descent(self.working_set, self.certificate.correlation, penalty,
                                        self.n_rounds == 0)
        self.last_error = self.error(penalty)
        self.n_rounds += 1
        self.n_rounds_met += self.last_error <= self.goal.tol
        if not self.factored and self.progress > 0 and self.last_error < 1:
            if self.goal.exact:
                excess = self.certificate.violation / tightest(self.goal.tol)
            self.error_per_step = max(self.last_error, excess * self.goal.tol) / self.progress
        return 0

    cdef bint is_finished(self) noexcept nogil:
        cdef bint is_exact_enough = (not self.goal.exact or self.n_rounds_met > EXACT_ROUNDS
                                     or self.certificate.violation <= tightest(self.goal.tol))
        if self.last_error <= self.goal.tol and is_exact_enough:
            return True
        cdef bint is_stuck = (self.progress == 0
                              and self.sweeper.n_active == n_movable(self.working_set))
        return is_stuck or self.is_enough() or self.iterations_left <= 0

    cdef void teach_planner(self, double work, double forecast) noexcept nogil:
        """The Newton steps, if there were any, took this `work` against their `forecast`."""
        if self.factored and not self.goal.rough:
            self.planner.learn_from_newton(self.goal.tol, self.n_plain,
                                           work / forecast if forecast > LEAST_FORECAST else 1)
        elif not (self.factored or self.is_enough()) and self.n_sweeps > 1:
            # Without a Gram matrix, other losses also pay for a new curvature at every step.
            self.planner.learn_from_sweeps(self.n_sweeps + 3 * (not self.hessian.loss.quadratic))
        self.planner.used_factor = self.factored

    cdef bint may_sweep(self) noexcept nogil:
        """Whether sweeps get the first try at an exact answer, which may spare a costly factor."""
        return self.hessian.loss.quadratic and not (
            self.planner.used_factor or self.working_set.frozen or self.sweeper.shuffles)

    cdef bint has_stale_factor(self) noexcept nogil:
        """Whether the last alpha left a factor for a norm's curvature, on dependent columns."""
        return (self.working_set.penalty.curvature_varies and self.planner.used_factor
                and not (self.goal.rough or self.goal.exact) and self.iterations_left > 0
                and self.working_set.columns.count > self.hessian.n_rows
                and self.support.preconditioner.plan().kept > 0)

    cdef int sweep_awhile(self) except -1 nogil:
        """Sweep until it is time for a step on the support, or for a look at the gap."""
        cdef Py_ssize_t count, interval = READ_INTERVAL
        cdef double expected = 0 if self.goal.rough else self.planner.expected_sweeps(self.goal.tol)
        if self.goal.exact and not self.working_set.penalty.curvature_varies:
            expected = max(expected, EXACT_SWEEPS)
        if self.sweeper.list_active():
            self.anderson.count = 0
        cdef bint can_predict_gap = self.error_per_step and not self.sweeper.n_inactive
        if self.n_sweeps == 0 and not can_predict_gap:
            interval = FIRST_INTERVAL
        cdef double cost = self.sweeper.cost(self.model), cheapest = cost, sweeping, stepping = 0
        cdef double margin
        cdef bint is_due, seems_met
        if not self.factored and self.planner.allows(False):
            cheapest = min(cost, self.sweeper.cost(self.residual_updates))
        for count in range(1, min(interval, self.iterations_left) + 1):
            if count > 1 and not (self.factored or self.sweeper.shuffles):
                self.anderson.extrapolate(self.model, self.sweeper.step)
            self.progress = self.sweeper.sweep(self.model)
            if not isfinite(self.progress):
                raise NotSemiDefinite
            self.working_set.monitor.spend(cost)
            self.iterations_left -= 1
            self.n_sweeps += 1
            self.decrease += self.progress ** 2 / 2
            if self.progress == 0:
                break
            sweeping = max(expected, <double>self.n_sweeps) * cheapest
            # A forecast takes a pass over the blocks, and only a shrinking support lowers it.
            margin = 3 if self.sweeper.n_zeroed else 1
            is_due = count <= 2 or count % 4 == 0
            if not self.factored and is_due and stepping <= margin * sweeping:
                stepping = self.planner.newton_cost(self.planner.horizon)
                self.n_plain, self.factored = self.n_sweeps, stepping <= sweeping
            seems_met = not self.goal.rough and self.progress * self.error_per_step <= self.goal.tol
            if self.factored:
                if self.sweeper.n_zeroed <= 2 or count >= SETTLING_SWEEPS:
                    break
            elif self.wants_conjugate_gradients() or self.is_enough() or seems_met:
                break
        return 0

    cdef int step_on_support(self) except -1 nogil:
        cdef Py_ssize_t n_steps, most_steps = 50 + self.n_sweeps
        cdef bint last
        cdef double reduction = min(max(sqrt(self.goal.tol / self.last_error) / 3, 1e-4), 0.3)
        if self.iterations_left > 0 and self.factored:
            if self.model is not self.covariance_updates and self.planner.prefers_covariance():
                self.covariance_updates.start(self.model, 0)
                self.use(self.covariance_updates)
            # Along a path the support is usually right, so one round can finish.
            last = self.goal.exact and self.planner.horizon > 1 and self.hessian.loss.quadratic
            reduction, most_steps = 1e-10 if last else 1e-4, 20
            if self.hessian.loss.quadratic and self.working_set.penalty.curvature_varies:
                # A norm's curvature soon turns from its factor's.
                reduction, most_steps = (reduction, 4) if self.goal.exact else (1e-3, 3)
            self.support.run(self.model, self.working_set.n_blocks, True, reduction, most_steps)
        elif self.iterations_left > 0 and self.wants_conjugate_gradients():
            n_steps = self.support.run(self.model, n_movable(self.working_set), False,
                                       reduction if self.hessian.loss.quadratic else 0.1,
                                       min(self.iterations_left, most_steps))
            self.iterations_left -= n_steps
            if n_steps == most_steps:  # cut short, so a factor may be the better way
                self.planner.learn_from_sweeps(2 * max(self.planner.usual_sweeps, <double>n_steps))
            self.n_sweeps += n_steps
        return self.settle_unpenalised()

    cdef int settle_unpenalised(self) except -1 nogil:
        """A dual point must be orthogonal to the unpenalised columns, to rounding."""
        cdef Py_ssize_t n_free = self.working_set.n_unpenalised
        if n_free > self.hessian.centred * self.hessian.n_outputs:
            self.support.run(self.model, n_free, False, 0, 30 + 2 * min(n_free, 100))
            self.anderson.count = 0
        return 0

    cdef bint is_smooth(self) noexcept nogil:
        """With no kinks to find, conjugate gradients beat sweeps."""
        return not (self.working_set.penalty.has_l1 or self.working_set.penalty.has_bounds
                    or self.sweeper.shuffles)

    cdef bint wants_conjugate_gradients(self) noexcept nogil:
        return self.is_smooth() or self.hessian.has_wide_blocks

    cdef bint is_enough(self) noexcept nogil:
        """Whether more descent would be wasted on a model that is about to be replaced."""
        cdef double decrease = self.decrease + self.support.decrease
        if self.goal.rough:
            return self.progress ** 2 < ROUGH * decrease
        if self.hessian.loss.quadratic:
            return False
        # An expansion is good to a share of its decrease that shrinks with that decrease.
        cdef double uncertain = decrease * min(ROUGH, decrease / self.goal.loss)
        return uncertain > self.goal.tol * self.goal.loss and (
            self.progress ** 2 < uncertain or self.is_smooth() and self.support.decrease > 0)

    cdef double error(self, double penalty) noexcept nogil:
        """The model's relative gap, taking its loss to be no more than at the start."""
        cdef double loss = self.goal.loss
        self.certificate.calibrate(loss)
        self.certificate.assess()
        if not self.certificate.is_available():
            return self.certificate.violation
        cdef double scale = self.certificate.scale
        cdef double shortfall = (1 - scale) ** 2 if self.hessian.loss.has_conjugate else 1 - scale
        return self.certificate.relative(
            shortfall * loss + self.certificate.penalty_gap(scale),
            loss + max(penalty - self.decrease - self.support.decrease, 0.0))

    cdef int start(self, const double* residual) except -1 nogil:
        """Expand the loss at the present coefficients."""
        cdef double size = self.working_set.size // self.hessian.n_tasks
        if self.planner.update == COVARIANCE and 8 * size * size > self.planner.memory_budget:
            raise MemoryError(
                f"update='covariance' needs a {8e-9 * size * size:.3g} GB Gram matrix for "
                f"{size:.0f} coefficients; use update='auto', or raise memory_budget")
        self.hessian.extend()
        self.certificate.extend(self.hessian.length)
        cdef bint covariance = self.planner.starts_with_covariance()
        if not covariance or self.n_current < self.working_set.size:
            self.residual_updates.start(residual)
        if covariance:
            self.covariance_updates.start(self.residual_updates, self.n_current)
            return self.use(self.covariance_updates)
        return self.use(self.residual_updates)

    cdef int read(self, Quadratic model) except -1 nogil:
        """Give the certificate the model's correlations."""
        cdef Py_ssize_t v
        model.read(model.state, self.working_set.every, self.certificate.size,
                   self.certificate.correlation)
        self.certificate.snapped = 0
        for v in range(self.certificate.size):
            if self.hessian.metric[v] == 0:
                self.certificate.correlation[v] = 0
        return 0

    cdef int read_at(self, const double* residual) except -1 nogil:
        """Replace the model's correlations by those of this residual."""
        self.residual_updates.start(residual)
        self.read(self.residual_updates)
        copy(self.n_current, self.certificate.correlation, self.covariance_updates.state)
        return 0

    cdef int use(self, Quadratic model) except -1 nogil:
        if model is not self.model:
            with gil:
                self.model = model
        return 0
