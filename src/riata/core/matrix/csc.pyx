"""Sparse X stored by columns."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from ..runtime cimport Monitor, prefetch, zeroed
from ..simd cimport kernels
from ..simd.kernels cimport real
from ..simd.lines cimport index, scatter_rows, sparse_axpy, sparse_dot
from .base cimport Columns, Selection, column_at, scale_of
from .sparse cimport Column, SparseColumns, SparseMatrix

cdef double LARGE_PASS = 2e6  # nanoseconds from which the long columns are read apart


cdef enum:
    SHORT = 64  # entries of a column, or of its share of a band
    BAND = 1 << 18  # numbers of a vector that stay in the cache
    MOST_BANDS = 64  # each visits every long column again
    HANDS = 64  # that long columns are dealt into, so that any run of them is an even share


cdef enum Operation:
    SUM, DOT, COPY, MULTIPLY


cdef struct Pass:
    # The arguments of any operation, as a job for threads and for one switch over storage types.
    Operation operation
    void* matrix
    const Py_ssize_t* columns  # NULL for all
    const double* vector
    Py_ssize_t stride  # of `vector` and `weight`
    double* out
    # For SUM.
    const double* weight  # if NULL, each is unit[vector != 0]
    double unit[2]
    double* mean
    double* variance
    # For COPY.
    const double* scale
    Column* target
    # Columns longer than `longest` are left out, or are those at `places`, read a band at a time.
    Py_ssize_t longest
    const int* places
    Py_ssize_t band, n_bands


cdef Pass new_pass(Operation operation, CscMatrix X, const Py_ssize_t* columns,
                   const double* vector, double* out) noexcept nogil:
    return Pass(operation, <void*>X, columns, vector, 1, out, NULL, [0, 0], NULL, NULL, NULL, NULL,
                X.n_entries, NULL, 0, 1)


cdef class CscMatrix(SparseMatrix):
    def __init__(self, X):
        SparseMatrix.__init__(self, X)
        self.column_start = self.start
        if self.n_entries > 2e7 and (self.single or self.wide_indices):  # a copy would be larger
            self.passes_in_place = INFINITY

    cdef inline Py_ssize_t size_of(self, Py_ssize_t j) noexcept nogil:
        return self.start[j + 1] - self.start[j]

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        cdef Pass job = new_pass(SUM, self, NULL, vector, product)
        cdef double vector_total = kernels.total(self.n_rows, vector)
        cdef double* pairs = NULL
        cdef Py_ssize_t i, j
        job.mean, job.variance = mean, variance
        # Where the vector tells the weight, as in a fold, it alone need stay in the cache.
        for i in range(self.n_rows):
            job.unit[vector[i] != 0] = weight[i]
        for i in range(self.n_rows):
            job.weight = job.weight if weight[i] == job.unit[vector[i] != 0] else weight
        if job.weight:  # side by side, a row's two numbers cost one cache miss
            pairs = <double*>zeroed(2 * self.n_rows * sizeof(double))
            for i in range(self.n_rows):
                pairs[2 * i], pairs[2 * i + 1] = vector[i], weight[i]
            job.vector, job.weight, job.stride = pairs, pairs + 1, 2
        try:
            self.add_up(job, self.n_columns, 1.5 * self.pass_cost, monitor)
        finally:
            free(pairs)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t i, k, count = selection.count
        cdef double total, cost = 8.0 * count
        cdef Pass job
        for i in range(count):
            cost += self.size_of(column_at(selection.columns, i))
        for k in range(n_vectors):
            job = new_pass(DOT, self, selection.columns, vectors + k * self.n_rows, out + k * count)
            total = kernels.total(self.n_rows, job.vector)
            for i in range(count):
                job.out[i] = -selection.centre[column_at(selection.columns, i)] * total
            self.add_up(job, count, cost, monitor)
        return 0

    cdef int add_up(self, Pass job, Py_ssize_t count, double cost, Monitor monitor) except -1 nogil:
        """Long columns all read one band of the vector before the next, while it is in the cache.

        A band is a share of each column's entries, so unsorted rows cost speed alone.
        """
        cdef Py_ssize_t i, hand, size, n_long = 0, n_dealt = 0
        cdef Py_ssize_t n_bands = min(1 + job.stride * self.n_rows // BAND, <Py_ssize_t>MOST_BANDS)
        cdef double long_cost = 0
        if cost < LARGE_PASS:
            return monitor.share(do_pass, &job, count, 1, cost)
        job.longest = SHORT * max(n_bands, 8)
        cdef int* found = <int*>zeroed(2 * min(count, self.n_entries // job.longest) * sizeof(int))
        for i in range(count):
            size = self.size_of(column_at(job.columns, i))
            if size > job.longest:
                found[n_long], n_long, long_cost = i, n_long + 1, long_cost + size
        for hand in range(HANDS):
            for i in range((n_long - hand + HANDS - 1) // HANDS):
                found[n_long + n_dealt], n_dealt = found[hand + i * HANDS], n_dealt + 1
        try:
            monitor.share(do_pass, &job, count, 1, cost - long_cost)
            job.places, job.longest, job.n_bands = found + n_long, self.n_entries, n_bands
            for job.band in range(n_bands):
                monitor.share(do_pass, &job, n_long, 1, long_cost / n_bands)
        finally:
            free(found)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef Pass job = new_pass(COPY, self, selection.columns, NULL, NULL)
        cdef Py_ssize_t i, j, n_entries = 0
        job.scale, job.target = selection.scale, (<SparseColumns>target).plan(selection.count)
        for i in range(selection.count):
            j = selection.columns[i]
            job.target[i] = Column(<double*>self.values + self.start[j],
                                   <int*>self.indices + self.start[j], self.size_of(j))
            n_entries += job.target[i].size
        # Short columns are swept faster when they lie side by side.
        cdef bint in_place = n_entries > SHORT * selection.count and not (
            self.single or self.wide_indices or selection.scale)
        (<SparseColumns>target).append(selection.count, in_place)
        if in_place:
            return 0
        return target.monitor.share(do_pass, &job, selection.count, 1, 3.0 * n_entries)

    cdef int add_product(self, const double* right, Py_ssize_t width, double* out,
                         Monitor monitor) except -1 nogil:
        cdef Pass job = new_pass(MULTIPLY, self, NULL, right, out)
        job.stride = width
        return monitor.share(do_pass, &job, self.n_columns, self.n_columns, self.pass_cost * width)


cdef void do_pass(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* X = (<Pass*>job).matrix
    cdef const void* values = (<CscMatrix>X).values
    cdef const void* rows = (<CscMatrix>X).indices
    if (<CscMatrix>X).single and (<CscMatrix>X).wide_indices:
        read_columns(<const float*>values, <const int64_t*>rows, <Pass*>job, first, stop)
    elif (<CscMatrix>X).single:
        read_columns(<const float*>values, <const int*>rows, <Pass*>job, first, stop)
    elif (<CscMatrix>X).wide_indices:
        read_columns(<const double*>values, <const int64_t*>rows, <Pass*>job, first, stop)
    else:
        read_columns(<const double*>values, <const int*>rows, <Pass*>job, first, stop)


cdef struct Stretch:
    Py_ssize_t place, column, first, stop


cdef inline Stretch stretch_of(const Pass* job, Py_ssize_t item) noexcept nogil:
    """The entries that a pass reads for one of its items."""
    cdef const Py_ssize_t* start = (<CscMatrix>job.matrix).start
    cdef Py_ssize_t place = job.places[item] if job.places else item
    cdef Py_ssize_t j = column_at(job.columns, place)
    cdef Py_ssize_t size = start[j + 1] - start[j]
    if job.places:
        return Stretch(place, j, start[j] + size * job.band // job.n_bands,
                       start[j] + size * (job.band + 1) // job.n_bands)
    return Stretch(place, j, start[j], start[j] + size * (size <= job.longest))


cdef void read_columns(const real* values, const index* rows, Pass* job, Py_ssize_t first,
                       Py_ssize_t stop) noexcept nogil:
    cdef bint far = (<CscMatrix>job.matrix).far and job.operation <= DOT and not job.places
    cdef Py_ssize_t i, e
    cdef Stretch at
    for i in range(first, stop):
        if job.columns and not job.places:
            prefetch((<CscMatrix>job.matrix).start + job.columns[min(i + 12, stop - 1)])
        if job.columns or job.places:
            at = stretch_of(job, min(i + 4, stop - 1))
            for e in range(at.first, min(at.stop + 7, at.first + 128), 16):
                prefetch(values + e)
                prefetch(values + e + 8)
                prefetch(rows + e)
        if far:
            at = stretch_of(job, min(i + 3, stop - 1))
            for e in range(at.first, min(at.stop, at.first + 512)):
                prefetch(job.vector + job.stride * rows[e])
        at = stretch_of(job, i)
        read_column(at.stop - at.first, values + at.first, rows + at.first, job, at.column,
                    at.place)


cdef inline void read_column(Py_ssize_t size, const real* x, const index* rows, Pass* job,
                             Py_ssize_t j, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t e
    cdef double first = 0, second = 0, product = 0, term, entry
    if job.operation == DOT:
        job.out[place] += sparse_dot(size, x, rows, job.vector)
    elif job.operation == SUM:
        for e in range(size):
            entry = job.vector[job.stride * rows[e]]
            term = x[e] * (job.weight[job.stride * rows[e]] if job.weight else job.unit[entry != 0])
            first += term
            second += term * x[e]
            product += entry * x[e]
        job.mean[j], job.variance[j] = job.mean[j] + first, job.variance[j] + second
        job.out[j] += product
    elif job.operation == COPY:
        kernels.rescale(size, x, 0, scale_of(job.scale, j), job.target[place].values)
        for e in range(size):
            job.target[place].rows[e] = rows[e]
    elif job.stride == 1 and (<CscMatrix>job.matrix).trusted:
        sparse_axpy(size, job.vector[j], x, rows, job.out, NULL)
    else:
        scatter_rows(size, x, rows, (<CscMatrix>job.matrix).n_rows, job.out, job.stride,
                     job.vector + j * job.stride)
