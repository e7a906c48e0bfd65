"""The innermost loop: minimise the quadratic model plus the penalty over the working set."""

from libc.math cimport INFINITY, isfinite, log10, sqrt

from .certificate cimport tightest
from .working_set cimport n_movable

NOT_A_GRAM_MATRIX = ("the problem is unbounded: Q is not positive semi-definite, "
                     "or q lies outside its range")
cdef double ROUGH = 0.01  # of the decrease made, what a last sweep adds to a rough solution


cdef enum:
    READ_INTERVAL = 12  # most sweeps between two looks at the gap
    SETTLING_SWEEPS = 8  # most sweeps before a Newton step, while they keep zeroing coefficients
    EXACT_ROUNDS = 40  # most rounds spent on exactness once the tolerance is met


cdef class Descent(Arena):
    """Chooses between sweeps alone and sweeps with Newton steps, and between the two updates.

    What is built now is reused for about `horizon` more alphas, and is charged accordingly.
    `overrun` is how far Newton steps have lately cost more than their forecast.
    """

    def __init__(self, Certificate certificate, int update, seed, double memory_budget):
        self.certificate, self.hessian = certificate, certificate.hessian
        self.working_set = certificate.working_set
        self.sweeper = Sweeper(certificate, seed)
        self.anderson = Anderson()
        self.support = SupportNewton(certificate)
        self.model = self.residual_updates = ResidualUpdates(self.hessian)
        self.covariance_updates = CovarianceUpdates(self.hessian)
        self.update = COVARIANCE if self.hessian.columns.rowless else <Update>update
        self.memory_budget = INFINITY if self.hessian.columns.rowless else memory_budget
        self.horizon = self.overrun = 1
        if self.update == COVARIANCE:
            self.model = self.covariance_updates

    cdef int run(self, double loss, Goal goal) except -1 nogil:
        """Descend from a point with this loss, and leave the certificate current."""
        cdef double progress = 0, error = 0.1, decrease, cost = 0, allowed_error, work = 0, forecast = 0
        cdef Py_ssize_t n_sweeps = 0, unread = 0, n_plain = 0, n_reads = 0, extra_rounds = 0, n_steps
        cdef bint smooth = self.working_set.penalty.l1_ratio == 0 and not (
            self.working_set.penalty.lower or self.sweeper.shuffles)
        cdef bint factored = goal.exact, enough = False
        cdef double expected = self.usual_sweeps or (
            5 if goal.nonlinearity else 2 - 2 * log10(max(goal.tol, 1e-16)))
        self.decrease = self.support.decrease = 0
        self.certificate.calibrate(loss)
        while True:
            if unread == 0:
                if self.sweeper.wake() or n_sweeps == 0 or self.working_set.n_unpenalised > (
                        self.hessian.centred * self.hessian.n_outputs):
                    self.anderson.count = 0
                cost = self.sweeper.cost(self.model)
            if self.iterations_left > 0:
                progress = self.sweeper.sweep(self.model)
                if not isfinite(progress):
                    raise ValueError(NOT_A_GRAM_MATRIX)
                self.working_set.monitor.spend(cost)
                self.iterations_left -= 1
                self.decrease += progress * progress / 2
                n_sweeps += 1
                unread += 1
                # A model is good to a share of its decrease that shrinks with that decrease.
                decrease = self.decrease + self.support.decrease
                allowed_error = decrease * (
                    ROUGH if goal.rough else min(ROUGH, goal.nonlinearity * decrease / loss))
                enough = (progress * progress < allowed_error
                          and (goal.rough or allowed_error > goal.tol * loss))
                if not factored and progress > 0:
                    factored = (self.newton_cost(self.horizon)
                                <= max(0 if goal.rough else expected, n_sweeps) * cost)
                    n_plain = n_sweeps
            if smooth and not factored and self.iterations_left > 0 and progress > 0:
                # With no kinks to find, conjugate gradients beat sweeps.
                n_steps = self.support.run(
                    self.model, n_movable(self.working_set), False,
                    0.1 if goal.nonlinearity else min(max(sqrt(goal.tol / error) / 3, 1e-4), 0.3),
                    min(self.iterations_left, 50 + n_sweeps))
                self.iterations_left -= n_steps
                n_sweeps += n_steps
                decrease = self.decrease + self.support.decrease
                enough = goal.nonlinearity * decrease * decrease > goal.tol * loss * loss
            elif self.iterations_left > 0 and progress > 0 and not enough:
                if factored and self.sweeper.n_zeroed > 2 and unread < SETTLING_SWEEPS:
                    continue
                if (not factored and unread < READ_INTERVAL
                        and (goal.rough or progress * self.error_per_step > goal.tol)):
                    if not self.sweeper.shuffles:
                        self.anderson.extrapolate(self.model, self.sweeper.step)
                    continue
            if factored and not forecast:
                work, forecast = self.working_set.monitor.work, self.newton_cost(1)
            self.finish(factored and self.iterations_left > 0)
            if not factored:
                self.anderson.audit(self.working_set, self.certificate.correlation, n_reads == 0)
                n_reads += 1
            error = self.error(loss)
            if not factored and progress > 0 and error < 1:
                self.error_per_step = error / progress
            if error <= goal.tol:
                extra_rounds += 1
                if (not goal.exact or self.certificate.violation <= tightest(goal.tol)
                        or extra_rounds > EXACT_ROUNDS):
                    break
            if enough or self.iterations_left <= 0 or (
                    progress == 0 and self.sweeper.n_awake == n_movable(self.working_set)):
                break
            unread = 0
        if not (factored or enough) and n_sweeps > 1:
            self.usual_sweeps = n_sweeps
        elif factored and not goal.rough:
            # The belief that sweeps are slow fades, so that now and then they get another try.
            self.usual_sweeps = max(0.95 * expected, 4.0 * n_plain * (n_plain > expected))
        if forecast and not goal.rough:
            self.overrun *= ((self.working_set.monitor.work - work) / forecast) ** 0.3
            self.overrun = min(max(self.overrun, 1.0), 100.0)
        self.used_factor = factored
        self.n_current = self.working_set.size if self.model is self.covariance_updates else 0
        return 0

    cdef int finish(self, bint factored) except -1 nogil:
        """Take a Newton step, and read the certificate."""
        cdef Py_ssize_t n_free = self.working_set.n_unpenalised
        if factored:
            if self.model is not self.covariance_updates and self.prefers_covariance():
                self.covariance_updates.start(self.model, 0)
                self.use(self.covariance_updates)
            self.support.run(self.model, self.working_set.n_blocks, True, 1e-4, 20)
        if n_free > self.hessian.centred * self.hessian.n_outputs:
            # A dual point must be orthogonal to the unpenalised columns, to rounding.
            self.support.run(self.model, n_free, False, 0, 30 + 2 * min(n_free, 100))
        return self.certificate.read(self.model)

    cdef double error(self, double loss) noexcept nogil:
        """The model's relative gap, taking its loss to be no more than at the start."""
        self.certificate.calibrate(loss)
        self.certificate.assess()
        if not self.certificate.is_available():
            return self.certificate.violation
        cdef double scale = self.certificate.scale
        return self.certificate.relative(
            (1 - scale) ** 2 * loss + self.certificate.penalty_gap(scale),
            max(loss, self.working_set.penalty_value(self.working_set.coef) + loss
                - self.decrease - self.support.decrease))

    cdef int start(self, const double* residual) except -1 nogil:
        """Expand the loss at the present coefficients."""
        cdef double size = self.working_set.size
        if self.update == COVARIANCE and 8 * size * size > self.memory_budget:
            raise MemoryError(
                f"update='covariance' needs a {8e-9 * size * size:.3g} GB Gram matrix for "
                f"{self.working_set.size} coefficients; use update='auto', or raise memory_budget")
        self.hessian.extend()
        self.certificate.extend()
        self.residual_updates.start(residual)
        if self.update == COVARIANCE or (self.used_factor and self.covariance_updates.n_cached()
                                         and self.prefers_covariance()):
            self.covariance_updates.start(self.residual_updates, self.n_current)
            return self.use(self.covariance_updates)
        return self.use(self.residual_updates)

    cdef int read_at(self, const double* residual) except -1 nogil:
        """Give the certificate the correlations of this residual, in place of the model's."""
        self.residual_updates.start(residual)
        return self.certificate.read(self.residual_updates)

    cdef int use(self, Quadratic model) except -1 nogil:
        if model is not self.model:
            with gil:
                self.model = model
        return 0

    cdef bint prefers_covariance(self) noexcept nogil:
        cdef double size = self.working_set.size
        if self.update != AUTO:
            return self.update == COVARIANCE
        if 16 * size * size > self.memory_budget:
            return False
        cdef Plan plan = self.support.preconditioner.plan()
        return (self.model_cost(True, plan, self.horizon)
                <= self.model_cost(False, plan, self.horizon))

    cdef double model_cost(self, bint covariance, Plan plan, double horizon) noexcept nogil:
        """Nanoseconds per alpha for the Hessian's entries, and the sweeps between Newton steps."""
        if covariance:
            return (4 * self.sweeper.cost(self.covariance_updates) + self.hessian.fill_cost(
                self.covariance_updates.n_cached(), self.working_set.size) / horizon)
        return (5 * self.sweeper.cost(self.residual_updates)
                + self.hessian.fill_cost(plan.kept, plan.size) / horizon)

    cdef double newton_cost(self, double horizon) noexcept nogil:
        """Nanoseconds per alpha for solving with Newton steps, from here on."""
        cdef Plan plan = self.support.preconditioner.plan()
        if 16 * plan.size * plan.size > self.memory_budget:
            return INFINITY
        # About one variable in a hundred leaves, at the cost of another solve.
        cdef double solving = 0.3 * plan.size ** 2 * (2 + plan.size / 100)
        return self.overrun * (plan.cost / horizon + solving
                               + self.model_cost(self.prefers_covariance(), plan, horizon))
