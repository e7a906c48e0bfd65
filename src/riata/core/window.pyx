"""Residual updates for several tasks on long dense columns, a window of slots at a time.

A sweep would read and write every task's residual for each column. Here it does so once for each
window, within which it makes covariance updates. The iterates are the same.
"""

cimport cython

from . cimport kernels
from .columns cimport DenseColumns
from .hessian cimport Hessian
from .memory cimport clear, copy
from .quadratic cimport ResidualUpdates, centring, shift_total
from .several cimport Vectors, mix_lines


cdef enum:
    WIDTH = 8  # slots in a window
    RUN = 512  # rows that stay in the nearest cache


cdef struct Cross:
    # The Gram matrix of a window's first `size` columns, at a `version` of the Hessian.
    Py_ssize_t size, version
    double entries[WIDTH * WIDTH]


@cython.final
cdef class WindowUpdates(ResidualUpdates):
    """The open window starts at slot `first`, and `count` of its `slots` are to be visited.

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
        for top in range(0, n if self.hessian.weights and count else 0, 512):
            rows = min(n - top, <Py_ssize_t>RUN)
            self.reserve(&self.scratch, K * rows)
            clear(K * rows, self.scratch)
            mix_lines(rows, self.dense.values + top, self.dense.stride, self.slots, count, moves,
                      self.scratch, rows, K)
            for k in range(K):
                kernels.weighted_axpy(rows, 1, self.scratch + k * rows, self.state + k * n + top,
                                      self.hessian.weights + top)
        return 0

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        return ResidualUpdates.update_cost(self, v) * (0.3 + 1.4 / self.n_tasks)
