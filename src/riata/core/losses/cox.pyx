"""Cox's partial likelihood, with Breslow's or Efron's treatment of ties, in strata."""

from libc.math cimport NAN, exp, log

from ..loss cimport Loss
from ..runtime cimport Arena, clear, copy
from ..simd cimport elementwise


cdef class Cox(Loss):
    """y is the event indicator. `order` sorts the rows by stratum and then by falling time;
    `tie_end` and `stratum_end` end the runs of equal times in it, and the strata among those.

    The Hessian is diag(expected events) less, for each event, the outer product of the shares of
    its risk set.
    """

    cdef const Py_ssize_t* order
    cdef const Py_ssize_t* tie_end
    cdef const Py_ssize_t* stratum_end
    cdef Py_ssize_t n_strata
    cdef bint efron
    cdef double* risk
    cdef double* expected
    cdef double* hazard  # of each run of ties: for the rows that survive it, and for its events
    cdef double* moments  # of each run: the sums of mass * share**k / total**2, for k = 0, 1, 2
    cdef double* decay  # of each run: the factor that brings earlier risks to its own scale
    cdef double* kept_risk  # these three as they were at the last `curvature`
    cdef double* kept_decay
    cdef double* kept_moments

    def __init__(self, y, weight, offset, order, tie_end, stratum_end, bint efron):
        Loss.__init__(self, y, weight, offset)
        self.has_conjugate, self.efron, self.n_strata = False, efron, len(stratum_end) - 1
        self.order = <Py_ssize_t*>self.address(order, order.nbytes)
        self.tie_end = <Py_ssize_t*>self.address(tie_end, tie_end.nbytes)
        self.stratum_end = <Py_ssize_t*>self.address(stratum_end, stratum_end.nbytes)
        self.reserve(&self.risk, self.n_rows)
        self.reserve(&self.expected, self.n_rows)
        self.reserve(&self.hazard, 2 * len(tie_end))
        self.reserve(&self.moments, 3 * len(tie_end))
        self.reserve(&self.decay, len(tie_end))
        self.reserve(&self.kept_decay, len(tie_end))
        self.reserve(&self.kept_risk, self.n_rows)
        self.reserve(&self.kept_moments, 3 * len(tie_end))
        self.rows_interact = True

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t s, i
        cdef double result = 0
        for s in range(self.n_strata):
            result += self.evaluate_stratum(self.stratum_end[s], self.stratum_end[s + 1], eta)
        for i in range(self.n_rows):
            residual[i] = self.weight[i] * self.y[i] - self.expected[i]
        return result

    cdef double evaluate_stratum(self, Py_ssize_t first, Py_ssize_t stop,
                                 const double* eta) noexcept nogil:
        cdef Py_ssize_t low = self.tie_end[first], high = self.tie_end[stop], t, r, i, k
        cdef Py_ssize_t n_events, n_terms
        cdef double at_risk = 0, cumulative = 0, events, event_risk, share, mass, total
        cdef double result = -self.measure_risks(first, stop, eta)
        elementwise.exponentials(high - low, self.risk + low, self.risk + low)

        for t in range(first, stop):
            n_events, events, event_risk = 0, 0, 0
            at_risk *= self.decay[t]
            for r in range(self.tie_end[t], self.tie_end[t + 1]):
                i = self.order[r]
                self.risk[r] *= self.weight[i]
                at_risk += self.risk[r]
                if self.y[i] * self.weight[i] > 0:
                    n_events += 1
                    events += self.weight[i]
                    event_risk += self.risk[r]
            self.hazard[2 * t] = self.hazard[2 * t + 1] = 0
            clear(3, self.moments + 3 * t)
            n_terms = n_events if self.efron else min(n_events, 1)
            for k in range(n_terms):  # Efron takes the tied events out of the risk set bit by bit
                share, mass = <double>k / n_terms, events / n_terms
                total = at_risk - share * event_risk
                result += mass * log(total / (events * (1 - share)))  # 0 for a perfect fit
                self.hazard[2 * t] += mass / total
                self.hazard[2 * t + 1] += mass * (1 - share) / total
                mass /= total * total
                self.moments[3 * t] += mass
                self.moments[3 * t + 1] += mass * share
                self.moments[3 * t + 2] += mass * share * share

        for t in range(stop - 1, first - 1, -1):
            for r in range(self.tie_end[t], self.tie_end[t + 1]):
                i = self.order[r]
                total = cumulative + self.hazard[2 * t + (self.y[i] > 0)]
                self.expected[i] = self.risk[r] * total
            cumulative = (cumulative + self.hazard[2 * t]) * self.decay[t]
        return result

    cdef double measure_risks(self, Py_ssize_t first, Py_ssize_t stop,
                              const double* eta) noexcept nogil:
        """Set `risk` to eta less its running maximum, and `decay`. Return the events' sum."""
        cdef Py_ssize_t t, r, i
        cdef double peak = -1e300, top, result = 0
        for t in range(first, stop):
            top = peak
            for r in range(self.tie_end[t], self.tie_end[t + 1]):
                if self.weight[self.order[r]] > 0:
                    top = max(top, eta[self.order[r]])
            self.decay[t] = 1
            if top > peak:
                self.decay[t], peak = exp(peak - top), top
            for r in range(self.tie_end[t], self.tie_end[t + 1]):
                i = self.order[r]
                self.risk[r] = min(eta[i] - peak, 0.0)
                result += self.weight[i] * self.y[i] * self.risk[r]
        return result

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            diagonal[i] = self.expected[i] + 1e-30 * self.weight[i]
        copy(self.n_rows, self.risk, self.kept_risk)
        copy(self.stratum_end[self.n_strata], self.decay, self.kept_decay)
        copy(3 * self.stratum_end[self.n_strata], self.moments, self.kept_moments)

    cdef void subtract_rest(self, double a, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t s, t, r, i
        cdef double at_risk, events, term, cumulative
        cdef const double* moments
        cdef double* hazard = self.hazard
        for s in range(self.n_strata):
            at_risk = cumulative = 0
            for t in range(self.stratum_end[s], self.stratum_end[s + 1]):
                events, moments = 0, self.kept_moments + 3 * t
                at_risk *= self.kept_decay[t]
                for r in range(self.tie_end[t], self.tie_end[t + 1]):
                    term = self.kept_risk[r] * vector[self.order[r]]
                    at_risk += term
                    events += term * self.y[self.order[r]]
                hazard[2 * t] = moments[0] * at_risk - moments[1] * events
                hazard[2 * t + 1] = moments[1] * at_risk - moments[2] * events
            for t in range(self.stratum_end[s + 1] - 1, self.stratum_end[s] - 1, -1):
                cumulative += hazard[2 * t]
                for r in range(self.tie_end[t], self.tie_end[t + 1]):
                    i = self.order[r]
                    out[i] -= a * self.kept_risk[r] * (cumulative - self.y[i] * hazard[2 * t + 1])
                cumulative *= self.kept_decay[t]

    def discordance(self, ranks):
        """The weighted share of comparable pairs that these ranks of risk put in the wrong order.

        An event is compared with the rows of its stratum that outlive it. Equal ranks count half.
        """
        cdef Arena arrays = Arena()
        cdef Py_ssize_t n = self.n_rows, s, t, r, i
        cdef const Py_ssize_t* rank = <Py_ssize_t*>arrays.address(ranks, n * sizeof(Py_ssize_t))
        cdef double* tree = self.risk  # Fenwick's, of the weight that has outlived, by rank
        cdef double pairs = 0, right = 0, outlived
        clear(n, tree)
        for s in range(self.n_strata):
            outlived = 0
            for t in range(self.stratum_end[s], self.stratum_end[s + 1]):
                outlived += self.add_ties(t, 0, rank, 1)
                for r in range(self.tie_end[t], self.tie_end[t + 1]):
                    i = self.order[r]
                    pairs += self.y[i] * self.weight[i] * outlived
                    right += self.y[i] * self.weight[i] * (sum_below(tree, rank[i])
                                                           + sum_below(tree, rank[i] + 1)) / 2
                outlived += self.add_ties(t, 1, rank, 1)
            for t in range(self.stratum_end[s], self.stratum_end[s + 1]):
                self.add_ties(t, 0, rank, -1)
                self.add_ties(t, 1, rank, -1)
        return 1 - right / pairs if pairs > 0 else NAN

    cdef double add_ties(self, Py_ssize_t t, double event, const Py_ssize_t* rank,
                         double sign) noexcept nogil:
        """Add a run's events, or its censored rows, to the tree. Return their weight."""
        cdef Py_ssize_t r, i, node
        cdef double total = 0
        for r in range(self.tie_end[t], self.tie_end[t + 1]):
            i = self.order[r]
            if self.y[i] == event:
                total += self.weight[i]
                node = rank[i]
                while node < self.n_rows:
                    self.risk[node] += sign * self.weight[i]
                    node |= node + 1
        return total


cdef double sum_below(const double* tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank > 0:
        total += tree[rank - 1]
        rank &= rank - 1
    return total
