"""The least-squares model of the loss on the working set: all that a sweep sees."""

cimport cython

from ..matrix.dense_copies cimport DenseColumns
from ..runtime cimport clear, copy
from ..simd cimport kernels
from ..simd.lines cimport Vectors, mix_lines
from .hessian cimport row_weights

__all__ = []


cdef enum:
    WIDTH = 8  # slots in a window
    RUN = 512  # rows that stay in the nearest cache


cdef struct Reading:
    void* working_set
    const Py_ssize_t* variables
    const double* residual
    const double* interleaved
    double* out


cdef void read_some(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Reading* r = <Reading*>job
    (<WorkingSet>r.working_set).correlate(r.variables + first, stop - first, r.residual,
                                          r.interleaved, r.out)


cdef inline double centring(ResidualUpdates model, Py_ssize_t v, Py_ssize_t k) noexcept nogil:
    """What a variable's mean adds to its product with the residual of its output, k."""
    return model.hessian.mean[v] * model.state[model.totals_at + k]


cdef inline void shift_total(ResidualUpdates model, Py_ssize_t v, Py_ssize_t k,
                             double step) noexcept nogil:
    cdef double total = model.hessian.mean[v] * model.hessian.weight_total[k]
    model.state[model.totals_at + k] -= step * total


cdef class Quadratic(Arena):
    """Tracks the model's gradient in a `state` vector, as the coefficients move.

    `correlations` and `move` serve one block of a sweep. They are linear in the state, so states
    can be mixed. `read` and `multiply` do the same for many blocks at once.
    """

    def __init__(self, Hessian hessian):
        self.hessian, self.working_set, self.columns = hessian, hessian.working_set, hessian.columns

    cdef Py_ssize_t open(self, const Py_ssize_t* blocks, Py_ssize_t n_blocks) except -1 nogil:
        """Prepare for a visit to each of these blocks, or to as many as are returned."""
        return n_blocks

    cdef int close(self) except -1 nogil:
        """Bring the state up to date after those visits."""
        return 0

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        """x_v @ residual, the negative gradient, for `count` variables from the `first` on."""

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        """Account for adding `steps` to their coefficients."""

    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil:
        """As `Hessian.fill`."""
        return self.hessian.fill(variables, first, count, out, stride)

    cdef int read(self, const double* state, const Py_ssize_t* variables, Py_ssize_t count,
                  double* out) except -1 nogil:
        """out[v] = the correlation in that state, for the listed variables."""
        raise NotImplementedError

    cdef int multiply(self, const double* direction, double* state) except -1 nogil:
        """Set `state` to the change that coef += direction makes."""
        raise NotImplementedError

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        """Nanoseconds for one variable's correlation and move."""


cdef class ResidualUpdates(Quadratic):
    """glmnet's naive updates: r -= step * H x_v (Friedman, Hastie and Tibshirani, 2010).

    The state is the residual, followed by what makes each update touch only x_v's entries.
    Centring needs the residual's total for each output. Outputs that interact share a mixture:
    the residual of output k is short of coupling[k] * mixture. A ridge adds one row per variable.
    """

    cdef int start(self, const double* residual) except -1 nogil:
        cdef Py_ssize_t k, v, n = self.hessian.n_rows, K = self.hessian.n_outputs
        cdef const double* ridge = self.working_set.ridge
        self.totals_at = n * K
        self.mixture_at = self.totals_at + K
        self.ridge_at = self.mixture_at + (n if self.hessian.coupling else 0)
        self.state_size = self.ridge_at + (self.working_set.size if ridge else 0)
        self.reserve(&self.state, self.state_size)
        copy(n * K, residual, self.state)
        for k in range(K):
            self.state[self.totals_at + k] = kernels.total(n, residual + k * n)
        clear(self.ridge_at - self.mixture_at, self.state + self.mixture_at)
        for v in range(self.state_size - self.ridge_at):
            self.state[self.ridge_at + v] = -ridge[v] * self.working_set.coef[v]
        return 0

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t k, v, n = self.hessian.n_rows
        for v in range(first, first + count):
            k = self.working_set.output[v]
            out[v - first] = (self.columns.dot(self.working_set.slot[v], self.state + k * n, NULL)
                              - centring(self, v, k))

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef Py_ssize_t k, v
        for v in range(first, first + count):
            k = self.working_set.output[v]
            shift_total(self, v, k, steps[v - first])
            self.columns.axpy(self.working_set.slot[v], -steps[v - first] * self.hessian.unit,
                              self.state + k * self.hessian.n_rows, row_weights(self.hessian, k))

    cdef int read(self, const double* state, const Py_ssize_t* variables, Py_ssize_t count,
                  double* out) except -1 nogil:
        cdef Py_ssize_t i, k, v, n = self.hessian.n_rows
        cdef const double* residual = state
        if self.hessian.coupling:
            self.reserve(&self.scratch, self.totals_at)
            residual = self.scratch
            copy(self.totals_at, state, self.scratch)
            for k in range(self.hessian.n_outputs):
                kernels.weighted_axpy(n, 1, state + self.mixture_at, self.scratch + k * n,
                                      self.hessian.coupling + k * n)
        self.correlate(residual, variables, count, out)
        for i in range(count):
            v = variables[i]
            out[v] -= self.hessian.mean[v] * state[self.totals_at + self.working_set.output[v]]
            if self.working_set.ridge:
                out[v] += state[self.ridge_at + v]
        return 0

    cdef int correlate(self, const double* residual, const Py_ssize_t* variables, Py_ssize_t count,
                       double* out) except -1 nogil:
        """out[v] = x_v @ residual, with no centring."""
        cdef Py_ssize_t K = self.hessian.n_outputs
        cdef Reading reading = Reading(<void*>self.working_set, variables, residual, NULL, out)
        if self.columns.read_source(variables, count, residual, out):
            return 0
        if self.working_set.aligned:
            reading.interleaved = self.columns.interleave(residual, K, count // K)
        cdef double cost = self.hessian.pass_total * count / max(self.hessian.size, 1)
        return self.columns.monitor.share(read_some, &reading, count, 4 * K,
                                          cost * (1.0 / K + 0.125 if reading.interleaved else 1))

    cdef int multiply(self, const double* direction, double* state) except -1 nogil:
        cdef Py_ssize_t k, v, n = self.hessian.n_rows
        self.reserve(&self.scratch, self.totals_at)
        clear(self.totals_at, self.scratch)
        clear(self.state_size, state)
        self.working_set.add_prediction(direction, self.scratch)
        self.hessian.subtract_product(self.scratch, state)
        if self.hessian.loss.rows_interact:
            self.hessian.loss.subtract_rest(-1, self.scratch, state)
        if self.hessian.centred:
            for k in range(self.hessian.n_outputs):
                state[self.totals_at + k] = kernels.total(n, state + k * n)
        for v in range(self.state_size - self.ridge_at):
            state[self.ridge_at + v] = -direction[v] * self.working_set.ridge[v]
        return 0

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        cdef double n_passes = 4.5 if self.hessian.coupling else 2
        return (n_passes * self.columns.pass_cost(self.working_set.slot[v])
                + 5 * self.hessian.n_rows * self.hessian.loss.rows_interact)


cdef class FullResidualUpdates(ResidualUpdates):
    """Residual updates where outputs or rows interact, or with a ridge.

    Most fits have none of these, and testing for them would slow sweeps over short columns.
    """

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t v
        ResidualUpdates.correlations(self, first, count, out)
        for v in range(first, first + count):
            if self.hessian.coupling:
                out[v - first] += self.columns.dot(
                    self.working_set.slot[v], self.state + self.mixture_at, self.coupling_of(v))
            if self.working_set.ridge:
                out[v - first] += self.state[self.ridge_at + v]

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef Py_ssize_t v, slot
        cdef double step
        ResidualUpdates.move(self, first, count, steps)
        for v in range(first, first + count):
            slot, step = self.working_set.slot[v], steps[v - first]
            if self.hessian.coupling:
                self.columns.axpy(slot, step, self.state + self.mixture_at, self.coupling_of(v))
            if self.hessian.loss.rows_interact:
                self.hessian.subtract_rest(slot, -step, self.state)
            if self.working_set.ridge:
                self.state[self.ridge_at + v] -= step * self.working_set.ridge[v]

    cdef inline const double* coupling_of(self, Py_ssize_t v) noexcept nogil:
        return self.hessian.coupling + self.working_set.output[v] * self.hessian.n_rows


cdef class CovarianceUpdates(Quadratic):
    """The state is every variable's correlation, and a move subtracts a row of the Gram matrix."""

    cdef Py_ssize_t n_cached(self) noexcept nogil:
        return self.size if self.version == self.hessian.version else 0

    cdef int start(self, Quadratic source, Py_ssize_t n_current) except -1 nogil:
        """Take over from another model. The state's first `n_current` entries are up to date."""
        cdef Py_ssize_t size = self.working_set.size
        self.reserve(&self.state, size)
        if n_current < size:  # or the source need not have been started
            source.read(source.state, self.working_set.every + n_current, size - n_current,
                        self.state)
        return self.extend(self.working_set.every, self.n_cached(), size)

    cdef int extend(self, const Py_ssize_t* variables, Py_ssize_t first,
                    Py_ssize_t count) except -1 nogil:
        """Make `gram` that of these variables. It has the `first` of them already."""
        cdef Py_ssize_t i, j
        if first < count:
            self.reserve_square(&self.gram, &self.stride, first, count)
            self.hessian.fill(variables, first, count, self.gram, self.stride)
            for j in range(first, count):
                for i in range(j):
                    self.gram[j * self.stride + i] = self.gram[i * self.stride + j]
        self.size = self.state_size = self.working_set.size
        self.version = self.hessian.version
        return 0

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = self.state[first + i]

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            kernels.axpy(self.size, -steps[i], self.gram + (first + i) * self.stride, self.state)

    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t i, j
        for i in range(count):
            for j in range(max(i, first), count):
                out[i * stride + j] = self.gram[variables[i] * self.stride + variables[j]]
        return 0

    cdef int read(self, const double* state, const Py_ssize_t* variables, Py_ssize_t count,
                  double* out) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[variables[i]] = state[variables[i]]
        return 0

    cdef int multiply(self, const double* direction, double* state) except -1 nogil:
        cdef Py_ssize_t v, count = 0
        self.reserve(&self.moving, self.size)
        self.reserve(&self.steps, self.size)
        for v in range(self.size):
            self.moving[count], self.steps[count] = v, -direction[v]
            count += direction[v] != 0
        clear(self.size, state)
        kernels.add_multiples(self.size, self.steps, self.gram, self.stride, self.moving, count,
                              state)
        return self.columns.monitor.spend(count * (20 + 0.2 * self.size))

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        return 15 + 0.22 * self.working_set.size


cdef struct Cross:
    # The Gram matrix of a window's first `size` columns, at a `version` of the Hessian.
    Py_ssize_t size, version
    double entries[WIDTH * WIDTH]


@cython.final
cdef class WindowUpdates(ResidualUpdates):
    """Residual updates for several tasks on long dense columns, a window of slots at a time.

    A sweep would read and write every task's residual for each column. Here it does so once for
    each window, within which it makes covariance updates. The iterates are the same.

    The open window starts at slot `first`, and `count` of its `slots` are to be visited.
    `products` are theirs with the residuals, and `steps` have yet to reach those.
    """

    cdef DenseColumns dense
    cdef Py_ssize_t n_tasks, first, count, n_windows
    cdef Py_ssize_t slots[WIDTH]
    cdef double* products
    cdef double* steps
    cdef Cross* cross
    cdef Cross* crosses

    def __init__(self, Hessian hessian):
        ResidualUpdates.__init__(self, hessian)
        self.dense, self.n_tasks = hessian.columns, hessian.n_tasks
        self.reserve(&self.products, 2 * WIDTH * self.n_tasks)
        self.steps = self.products + WIDTH * self.n_tasks

    cdef inline Py_ssize_t slot_of(self, Py_ssize_t block) noexcept nogil:
        return self.working_set.slot[self.working_set.blocks[block].start]

    cdef Py_ssize_t open(self, const Py_ssize_t* blocks, Py_ssize_t n_blocks) except -1 nogil:
        cdef Py_ssize_t i, K = self.n_tasks
        self.first, self.count = self.slot_of(blocks[0]) // WIDTH * WIDTH, 0
        while self.count < n_blocks and self.slot_of(blocks[self.count]) < self.first + WIDTH:
            self.slots[self.count] = self.slot_of(blocks[self.count])
            self.count += 1
        self.find_cross()
        self.dense.dots(self.slots, self.count, self.state, K, self.steps)
        for i in range(self.count):
            copy(K, self.steps + i * K, self.products + (self.slots[i] - self.first) * K)
        clear(WIDTH * K, self.steps)
        return self.count

    cdef int find_cross(self) except -1 nogil:
        cdef Py_ssize_t place = self.first // WIDTH
        cdef Py_ssize_t size = min(self.dense.count - self.first, <Py_ssize_t>WIDTH)
        cdef const Py_ssize_t* slots = self.working_set.every + self.first
        self.reserve(&self.crosses, place + 1, sizeof(Cross))
        while self.n_windows <= place:
            self.crosses[self.n_windows].size = 0
            self.n_windows += 1
        self.cross = self.crosses + place
        if self.cross.size < size or self.cross.version != self.hessian.version:
            self.cross.size, self.cross.version = size, self.hessian.version
            clear(size * size, self.cross.entries)
            self.dense.cross(slots, size, slots, size, self.hessian.weights, self.cross.entries)
        return 0

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef const double* products = self.products + first - self.first * self.n_tasks
        cdef Py_ssize_t k
        for k in range(count):
            out[k] = products[k] - centring(self, first + k, k)

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef Py_ssize_t K = self.n_tasks, size = self.cross.size, j, k
        cdef Py_ssize_t place = self.working_set.slot[first] - self.first
        cdef double* pending = self.steps + place * K
        for k in range(K):
            shift_total(self, first + k, k, steps[k])
            pending[k] = -self.hessian.unit * steps[k]
        for j in range(place + 1, size):
            for k in range(K):
                self.products[j * K + k] += pending[k] * self.cross.entries[place * size + j]

    cdef int close(self) except -1 nogil:
        cdef Py_ssize_t K = self.n_tasks, n = self.hessian.n_rows, i, k, top, rows, count = 0
        cdef const double* steps
        for i in range(self.count):
            steps = self.steps + (self.slots[i] - self.first) * K
            k = 0
            while k < K and steps[k] == 0:
                k += 1
            self.slots[count] = self.slots[i]
            copy(K, steps, self.products + count * K)
            count += k < K
        cdef Vectors moves = Vectors(self.products, 1, K)
        if not self.hessian.weights:
            mix_lines(n, self.dense.values, self.dense.stride, self.slots, count, moves, self.state,
                      n, K)
        elif count:
            for top in range(0, n, 512):
                rows = min(n - top, <Py_ssize_t>RUN)
                self.reserve(&self.scratch, K * rows)
                clear(K * rows, self.scratch)
                mix_lines(rows, self.dense.values + top, self.dense.stride, self.slots, count,
                          moves,
                          self.scratch, rows, K)
                for k in range(K):
                    kernels.weighted_axpy(rows, 1, self.scratch + k * rows,
                                          self.state + k * n + top,
                                          self.hessian.weights + top)
        return 0

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        return ResidualUpdates.update_cost(self, v) * (0.3 + 1.4 / self.n_tasks)
