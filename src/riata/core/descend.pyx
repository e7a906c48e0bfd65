"""The innermost loop: minimise the quadratic model plus the penalty over the working set."""

from libc.math cimport isfinite, sqrt

from .certificate cimport tightest
from .columns cimport DenseColumns
from .memory cimport copy
from .multitask cimport TaskCovarianceUpdates, TaskPreconditioner
from .planner cimport COVARIANCE
from .preconditioner cimport Preconditioner
from .quadratic cimport FullResidualUpdates
from .variables cimport n_movable

from .preconditioner import NotSemiDefinite
from .window import WindowUpdates

cdef double ROUGH = 0.01  # of the decrease made, what a last sweep adds to a rough solution
cdef double EXACT_SWEEPS = 30  # that reach rounding level, if sweeps do well


cdef enum:
    READ_INTERVAL = 12  # most sweeps between two looks at the gap
    FIRST_INTERVAL = 4  # and before the first, if blocks sleep or nothing foretells the gap
    SETTLING_SWEEPS = 8  # most sweeps before a Newton step, while they keep zeroing coefficients
    EXACT_ROUNDS = 40  # most rounds spent on exactness once the tolerance is met


cdef ResidualUpdates new_residual_updates(Hessian hessian, bint shuffled):
    if hessian.coupling or hessian.loss.entangled or hessian.working_set.ridge:
        return FullResidualUpdates(hessian)
    if (hessian.n_tasks > 1 and isinstance(hessian.columns, DenseColumns) and hessian.n_rows >= 128
            and not (shuffled or hessian.working_set.penalty.group_start)):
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
        cdef double error = 0.1, work = 0, forecast = 0, excess, penalty
        cdef Py_ssize_t n_rounds = 0, n_extra = 0
        if not self.working_set.frozen:
            self.working_set.columns.settle()
        self.goal, self.progress = goal, 0
        self.factored = goal.exact and not (self.working_set.penalty.curved or self.may_sweep())
        self.n_sweeps = self.n_plain = self.anderson.count = 0
        self.decrease = self.support.decrease = 0
        self.certificate.calibrate(goal.loss)
        if self.has_stale_factor():
            # From a start that is off, sweeps would let in blocks that must then be walked out.
            self.support.run(self.model, self.working_set.n_blocks, True, 0.01, 4)
        while True:
            self.sweep_awhile()
            if self.factored and not forecast and self.planner.goes_stale():
                work, forecast = self.working_set.monitor.work, self.planner.newton_cost(1)
            self.step_on_support(error)
            self.read(self.model)
            penalty = self.working_set.penalty_value(self.working_set.coef)
            if not self.factored:
                self.anderson.audit(self.working_set, self.certificate.correlation, penalty,
                                    n_rounds == 0)
            error, n_rounds = self.error(penalty), n_rounds + 1
            if not self.factored and self.progress > 0 and error < 1:
                excess = self.certificate.violation / tightest(goal.tol) if goal.exact else 0
                self.error_per_step = max(error, excess * goal.tol) / self.progress
            if error <= goal.tol:
                n_extra += 1
                if (not goal.exact or self.certificate.violation <= tightest(goal.tol)
                        or n_extra > EXACT_ROUNDS):
                    break
            if self.is_enough() or self.iterations_left <= 0 or (
                    self.progress == 0 and self.sweeper.n_awake == n_movable(self.working_set)):
                break
        if self.factored and not goal.rough:
            work = (self.working_set.monitor.work - work) / forecast if forecast > 5e4 else 1
            self.planner.learn_from_newton(goal.tol, self.n_plain, work)
        elif not (self.factored or self.is_enough()) and self.n_sweeps > 1:
            # Without a Gram matrix, a curved loss also pays for a new curvature at every step.
            self.planner.learn_from_sweeps(self.n_sweeps + 3 * (not self.hessian.loss.quadratic))
        self.planner.used_factor = self.factored
        self.n_current = self.working_set.size if self.model is self.covariance_updates else 0
        return 0

    cdef bint may_sweep(self) noexcept nogil:
        """Whether sweeps get the first try at an exact answer, which may spare a dear factor."""
        return self.hessian.loss.quadratic and not (
            self.planner.used_factor or self.working_set.frozen or self.sweeper.shuffles)

    cdef bint has_stale_factor(self) noexcept nogil:
        """Whether the last alpha left a factor for a curved penalty, on dependent columns."""
        return (self.working_set.penalty.curved and self.planner.used_factor
                and not (self.goal.rough or self.goal.exact) and self.iterations_left > 0
                and self.working_set.columns.count > self.hessian.n_rows
                and self.support.preconditioner.plan().kept > 0)

    cdef int sweep_awhile(self) except -1 nogil:
        """Sweep until it is time for a step on the support, or for a look at the gap."""
        cdef Py_ssize_t count, interval = READ_INTERVAL
        cdef double expected = 0 if self.goal.rough else self.planner.expected_sweeps(self.goal.tol)
        if self.goal.exact and not self.working_set.penalty.curved:
            expected = max(expected, EXACT_SWEEPS)
        if self.sweeper.wake():
            self.anderson.count = 0
        if self.n_sweeps == 0 and (self.sweeper.n_asleep or not self.error_per_step):
            interval = FIRST_INTERVAL
        cdef double cost = self.sweeper.cost(self.model), cheapest = cost, sweeping, stepping = 0
        cdef double margin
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
            if not self.factored and (count <= 2 or count % 4 == 0) and (
                    stepping <= margin * sweeping):
                stepping = self.planner.newton_cost(self.planner.horizon)
                self.n_plain, self.factored = self.n_sweeps, stepping <= sweeping
            if self.factored:
                if self.sweeper.n_zeroed <= 2 or count >= SETTLING_SWEEPS:
                    break
            elif self.is_smooth() or self.hessian.has_wide_blocks or self.is_enough() or (
                    not self.goal.rough and self.progress * self.error_per_step <= self.goal.tol):
                break
        return 0

    cdef int step_on_support(self, double error) except -1 nogil:
        cdef Py_ssize_t n_steps, most_steps = 50 + self.n_sweeps
        cdef bint last
        cdef double reduction = min(max(sqrt(self.goal.tol / error) / 3, 1e-4), 0.3)
        if self.iterations_left > 0 and self.factored:
            if self.model is not self.covariance_updates and self.planner.prefers_covariance():
                self.covariance_updates.start(self.model, 0)
                self.use(self.covariance_updates)
            # Along a path the support is usually right, so one round can finish.
            last = self.goal.exact and self.planner.horizon > 1 and self.hessian.loss.quadratic
            reduction, most_steps = 1e-10 if last else 1e-4, 20
            if self.hessian.loss.quadratic and self.working_set.penalty.curved:
                # A norm's curvature soon turns from its factor's.
                reduction, most_steps = (reduction, 4) if self.goal.exact else (1e-3, 3)
            self.support.run(self.model, self.working_set.n_blocks, True, reduction, most_steps)
        elif self.iterations_left > 0 and (self.is_smooth() or self.hessian.has_wide_blocks):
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
        return self.working_set.penalty.l1_ratio == 0 and not (
            self.working_set.penalty.lower or self.working_set.penalty.upper
            or self.sweeper.shuffles)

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
