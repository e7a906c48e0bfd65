"""Chooses between sweeps alone and Newton steps, and between the two updates, by their cost."""

from libc.math cimport INFINITY, log10

cdef double EXACTNESS_ALLOWANCE = 4e7  # nanoseconds that a whole path may spend on being exact


cdef class Planner:
    """Costs are nanoseconds per alpha. What is built now serves about `horizon` alphas.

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
        return self.hessian.working_set.penalty.curved or (
            self.hessian.working_set.penalty.l1_ratio < 1 and self.hessian.loss.quadratic)

    cdef double model_cost(self, bint covariance, Plan plan, double horizon) noexcept nogil:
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
        return not covariance or self.has_room(self.hessian.working_set.size
                                               // self.hessian.n_tasks)

    cdef bint has_room(self, double size) noexcept nogil:
        """For a Gram matrix and its factor."""
        return 16 * size * size + self.hessian.columns.cross_bytes <= self.memory_budget

    cdef bint prefers_covariance(self) noexcept nogil:
        if self.update != AUTO:
            return self.update == COVARIANCE
        cdef Plan plan = self.preconditioner.plan()
        return (self.model_cost(True, plan, self.horizon)
                <= self.model_cost(False, plan, self.horizon))

    cdef bint starts_with_covariance(self) noexcept nogil:
        if not self.allows(True):
            return False
        if self.update == COVARIANCE or self.hessian.loss.entangled:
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
        cdef Plan plan = self.preconditioner.plan()
        cdef double side = plan.size / self.preconditioner.n_tasks
        if not self.has_room(side * (1 if self.preconditioner.n_tasks == 1 else 1.5)):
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
        if self.hessian.working_set.penalty.l1_ratio == 0:  # there is no support to get right
            allowance = min(allowance, EXACTNESS_ALLOWANCE / 10)
        # A curved loss takes a few more steps, some with a new Hessian.
        allowance -= 2 * self.hessian.fill_cost(0, self.hessian.working_set.size)
        return allowance > 0 and 2 * self.newton_cost(1) / self.overrun <= allowance

    cdef void learn_from_newton(self, double tol, double n_plain, double overrun) noexcept nogil:
        """A descent turned to Newton steps after `n_plain` sweeps, and overran by this factor."""
        cdef double expected = self.expected_sweeps(tol)
        # The belief that sweeps are slow fades, so that now and then they get another try.
        self.usual_sweeps = 4 * n_plain if n_plain > expected else 0.97 * expected
        if not self.hessian.loss.quadratic:
            self.usual_sweeps = max(self.usual_sweeps, 8.0)
        if self.goes_stale():  # otherwise the forecast is good
            self.overrun = min(max(self.overrun * overrun ** 0.3, 1.0), 100.0)

    cdef void learn_from_sweeps(self, double n_sweeps) noexcept nogil:
        self.usual_sweeps, self.overrun = n_sweeps, self.overrun ** 0.95
