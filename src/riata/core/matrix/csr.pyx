"""Sparse X stored by rows. Whatever is asked of its columns costs a pass."""

import numpy as np

from libc.math cimport INFINITY, NAN, isfinite
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from ..runtime cimport Monitor, export, prefetch, zeroed
from ..simd cimport kernels
from ..simd.kernels cimport real
from ..simd.lines cimport gather_rows, index
from .base cimport Columns, Matrix, Selection, scale_of
from .sparse cimport Column, SparseColumns, SparseMatrix

from .csc import CscMatrix


cdef enum:
    MOST_PARTS = 4  # of the rows; each needs sums of its own
    ROUND = 1 << 25  # entries between two chances to interrupt
    RUN = 256  # entries of a row that are handled together; `range` needs it as a literal
    LARGEST_SIEVE = 1 << 18  # bytes; it must stay in the cache


cdef enum Operation:
    MULTIPLY, ADD, ADD_MOMENTS, ADD_SELECTED, COUNT_SELECTED, COPY_SELECTED


cdef struct Sieve:
    # Finds selected columns: place[j] is 1 + a column's number among them, or 0. Being as long as
    # a row, it is asked only about the columns that the small table `may_pass[j & mask]` lets by.
    int* place
    char* may_pass
    size_t mask


cdef Sieve new_sieve(const Selection* selection, Py_ssize_t n_columns) except * nogil:
    """The caller frees `place`."""
    cdef Py_ssize_t i, size = 1024
    while size < min(n_columns, 64 * selection.count, <Py_ssize_t>LARGEST_SIEVE):
        size *= 2
    cdef int* place = <int*>zeroed(n_columns * sizeof(int) + size)
    cdef Sieve sieve = Sieve(place, <char*>(place + n_columns), size - 1)
    for i in range(selection.count):
        place[selection.columns[i]] = 1 + i
        sieve.may_pass[selection.columns[i] & sieve.mask] = True
    return sieve


cdef struct Part:
    # The arguments of any operation on some rows, as a job for a thread.
    Operation operation
    void* matrix
    const double* vector
    double* sums
    Py_ssize_t first, stop
    Py_ssize_t width  # of `vector` and `sums`, for MULTIPLY
    const double* weight
    Sieve sieve
    # For gathering. `filled` counts each column's entries, and then says where its next one goes.
    Py_ssize_t* filled
    char* row_is_wanted
    const double* scale
    Column target


cdef Part new_part(Operation operation, CsrMatrix X, const double* vector,
                   double* sums) noexcept nogil:
    return Part(operation, <void*>X, vector, sums, 0, 0, 1, NULL, Sieve(NULL, NULL, 0), NULL, NULL,
                NULL, Column(NULL, NULL, 0))


cdef class CsrMatrix(SparseMatrix):
    def __init__(self, X):
        SparseMatrix.__init__(self, X)
        self.scans = True
        self.copy_bytes = self.n_entries * (X.data.itemsize + X.indices.itemsize)
        self.copy_cost = 8.0 * self.n_entries
        if self.n_entries > 2e4:  # the longer lines are quicker to read
            self.passes_in_place = (INFINITY if self.n_rows <= self.n_columns
                                    or self.n_entries > 2e7 else 20)

    cdef bint selects(self, Py_ssize_t count) noexcept nogil:
        return self.far and count < min(self.n_columns // 16, 1 << 16)

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        """A column's three sums lie side by side, and so cost one cache miss."""
        cdef Py_ssize_t j, p = self.n_columns
        cdef double vector_total = kernels.total(self.n_rows, vector)
        cdef double* sums = <double*>zeroed(3 * p * sizeof(double))
        cdef Part job = new_part(ADD_MOMENTS, self, vector, sums)
        job.weight = weight
        try:
            self.add_up(job, p, 3, monitor)
            for j in range(p):
                mean[j], variance[j] = sums[3 * j], sums[3 * j + 1] - sums[3 * j] ** 2
                product[j] = sums[3 * j + 2] - mean[j] * vector_total
        finally:
            free(sums)
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t k, p = self.n_columns
        cdef Part job
        if self.selects(selection.count):
            for k in range(n_vectors):
                self.correlate_selected(selection, vectors + k * self.n_rows,
                                        out + k * selection.count, monitor)
            return 0
        for k in range(n_vectors):
            job = new_part(ADD, self, vectors + k * self.n_rows, out + k * p)
            kernels.rescale(p, selection.centre, 0, -kernels.total(self.n_rows, job.vector),
                            job.sums)
            self.add_up(job, p, 1, monitor)
        return 0

    cdef int correlate_selected(self, Selection* selection, const double* vector, double* out,
                                Monitor monitor) except -1 nogil:
        cdef Part job = new_part(ADD_SELECTED, self, vector, NULL)
        cdef double total = kernels.total(self.n_rows, vector)
        cdef Py_ssize_t i
        try:
            job.sieve = new_sieve(selection, self.n_columns)
            job.sums = <double*>zeroed((1 + selection.count) * sizeof(double))
            self.add_up(job, 1 + selection.count, 1, monitor)
            for i in range(selection.count):
                out[i] = job.sums[1 + i] - selection.centre[selection.columns[i]] * total
        finally:
            free(job.sieve.place)
            free(job.sums)
        return 0

    cdef int add_up(self, Part job, Py_ssize_t n_columns, Py_ssize_t width,
                    Monitor monitor) except -1 nogil:
        """The first part of the rows adds into `job.sums`, and the others into copies."""
        cdef Py_ssize_t part, n_parts = self.count_parts(n_columns), size = n_columns * width
        cdef double* copies = <double*>zeroed((n_parts - 1) * (size + 8) * sizeof(double))
        cdef Part parts[MOST_PARTS]
        for part in range(n_parts):
            parts[part] = job
            parts[part].sums = copies + (part - 1) * (size + 8) if part else job.sums
        try:
            self.run(parts, n_parts, width * self.pass_cost, monitor)
            for part in range(1, n_parts):
                kernels.axpy(size, 1, parts[part].sums, job.sums)
        finally:
            free(copies)
        return 0

    cdef Py_ssize_t count_parts(self, Py_ssize_t n_columns) noexcept nogil:
        """Into how many parts the rows can be split, if each needs sums for so many columns."""
        cdef Py_ssize_t n_parts = min(max(self.n_entries // (8 * n_columns), 1), MOST_PARTS)
        return n_parts - (n_parts == 3)

    cdef int run(self, Part* parts, Py_ssize_t n_parts, double cost,
                 Monitor monitor) except -1 nogil:
        """Each part reads its share of the rows in order, a round at a time."""
        cdef Py_ssize_t part, turn, n_turns = 1 + self.n_entries // ROUND
        for turn in range(n_turns):
            for part in range(n_parts):
                parts[part].first = self.n_rows * (part * n_turns + turn) // (n_parts * n_turns)
                parts[part].stop = self.n_rows * (part * n_turns + turn + 1) // (n_parts * n_turns)
            monitor.share(do_parts, parts, n_parts, 1, cost / n_turns)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef Part job = new_part(COUNT_SELECTED, self, selection.weight, NULL)
        cdef Py_ssize_t n_parts = self.count_parts(selection.count)
        try:
            job.sieve = new_sieve(selection, self.n_columns)
            job.filled = <Py_ssize_t*>zeroed(n_parts * (selection.count + 9) * sizeof(Py_ssize_t))
            job.row_is_wanted, job.scale = zeroed(self.n_rows), selection.scale
            return self.count_and_copy(job, n_parts, selection.count, <SparseColumns>target)
        finally:
            free(job.sieve.place)
            free(job.filled)
            free(job.row_is_wanted)

    cdef int count_and_copy(self, Part job, Py_ssize_t n_parts, Py_ssize_t count,
                            SparseColumns target) except -1 nogil:
        cdef Py_ssize_t i, part, end = 0
        cdef Column* columns = target.plan(count)
        cdef Part parts[MOST_PARTS]
        for part in range(n_parts):
            parts[part] = job
            parts[part].filled += part * (count + 9)
        self.run(parts, n_parts, self.pass_cost, target.monitor)
        for i in range(count):  # each count becomes a place among all the new columns' entries
            columns[i].size = -end
            for part in range(n_parts):
                parts[part].filled[1 + i], end = end, end + parts[part].filled[1 + i]
            columns[i].size += end
        target.append(count, False)
        for part in range(n_parts):
            parts[part].operation, parts[part].target = COPY_SELECTED, columns[0]
        return self.run(parts, n_parts, self.pass_cost, target.monitor)

    def take_columns(self, columns, weight, Monitor monitor):
        """CSC's three arrays for one or more distinct columns, less any rows of zero weight."""
        cdef SparseColumns taken = self.new_columns(monitor)
        cdef Py_ssize_t i, count = len(columns)
        cdef Py_ssize_t* wanted = <Py_ssize_t*>taken.address(np.array(columns, np.intp), 0)
        cdef Selection selection = Selection(wanted, count, NULL, NULL,
                                             taken.borrow(weight, self.n_rows), False)
        with nogil:
            self.gather(&selection, taken)
        return (np.frombuffer(export(taken.column.values, 8 * taken.n_entries)),
                np.frombuffer(export(taken.column.rows, 4 * taken.n_entries), np.int32),
                np.cumsum([0] + [taken.column[i].size for i in range(count)]))

    cdef int add_product(self, const double* right, Py_ssize_t width, double* out,
                         Monitor monitor) except -1 nogil:
        cdef Part job = new_part(MULTIPLY, self, right, out)
        job.width = width
        return monitor.share(do_rows, &job, self.n_rows, 1, self.pass_cost * width)

    cdef Matrix build_screening_copy(self, Monitor monitor):
        return CscMatrix(self.source.tocsc())


cdef void do_parts(void* parts, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Part* part = <Part*>parts + first
    while part < <Part*>parts + stop:
        do_rows(part, part.first, part.stop)
        part += 1


cdef void do_rows(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* X = (<Part*>job).matrix
    cdef const void* values = (<CsrMatrix>X).values
    cdef const void* columns = (<CsrMatrix>X).indices
    if (<CsrMatrix>X).single and (<CsrMatrix>X).wide_indices:
        read_rows(<const float*>values, <const int64_t*>columns, (<Part*>job)[0], first, stop)
    elif (<CsrMatrix>X).single:
        read_rows(<const float*>values, <const int*>columns, (<Part*>job)[0], first, stop)
    elif (<CsrMatrix>X).wide_indices:
        read_rows(<const double*>values, <const int64_t*>columns, (<Part*>job)[0], first, stop)
    else:
        read_rows(<const double*>values, <const int*>columns, (<Part*>job)[0], first, stop)


cdef void read_rows(const real* values, const index* columns, Part job, Py_ssize_t first,
                    Py_ssize_t stop) noexcept nogil:
    cdef const Py_ssize_t* start = (<CsrMatrix>job.matrix).start
    cdef size_t n_columns = (<CsrMatrix>job.matrix).n_columns
    cdef bint far = (<CsrMatrix>job.matrix).far
    cdef Py_ssize_t i, at, size, upcoming, ahead  # how many entries in advance the sums are fetched
    if job.operation == MULTIPLY and job.width == 1:
        for i in range(first, stop):
            at = start[i]
            job.sums[i] += checked_dot(start[i + 1] - at, values + at, columns + at, n_columns,
                                       job.vector)
        return
    for i in range(first, stop):
        at, size = start[i], start[i + 1] - start[i]
        ahead = min(start[stop] - start[i + 1], 64) * far
        if job.operation == ADD:
            add_row(size, values + at, columns + at, job.vector[i], job.sums, ahead)
        elif job.operation == ADD_MOMENTS:
            add_moments(size, values + at, columns + at, job.weight[i], job.vector[i], job.sums,
                        ahead)
        elif job.operation == MULTIPLY:
            gather_rows(size, values + at, columns + at, n_columns, job.vector, job.width,
                        job.sums + i * job.width)
        else:
            upcoming = min(i + 8, stop - 1)  # skipped rows mislead the hardware
            size = start[upcoming + 1] - start[upcoming]
            if is_wanted(&job, upcoming):
                for at in range(start[upcoming], start[upcoming] + min(size + 15, 512), 16):
                    prefetch(columns + at)
                    prefetch(values + at * (job.operation != COUNT_SELECTED))
            if is_wanted(&job, i):
                for at in range(start[i], start[i + 1], 256):
                    sift(min(start[i + 1] - at, <Py_ssize_t>RUN), values + at, columns + at, &job,
                         i)


cdef inline bint is_wanted(const Part* job, Py_ssize_t row) noexcept nogil:
    if job.operation == COPY_SELECTED:
        return job.row_is_wanted[row]
    return job.vector == NULL or job.vector[row] != 0


cdef inline void add_row(Py_ssize_t size, const real* x, const index* columns, double a,
                         double* sums, Py_ssize_t ahead) noexcept nogil:
    cdef Py_ssize_t e
    if a:
        for e in range(size):
            prefetch(sums + columns[e + ahead])
            sums[columns[e]] += a * x[e]


cdef inline void add_moments(Py_ssize_t size, const real* x, const index* columns, double weight,
                             double a, double* sums, Py_ssize_t ahead) noexcept nogil:
    cdef Py_ssize_t e
    cdef double value
    cdef double* own
    if weight == 0 == a:  # a held-out row matters only if it has a NaN to report
        for e in range(size):
            if not isfinite(x[e]):
                sums[3 * <Py_ssize_t>columns[e]] = NAN
        return
    for e in range(size):
        prefetch(sums + 3 * <Py_ssize_t>columns[e + ahead] + 1)
        value, own = x[e], sums + 3 * <Py_ssize_t>columns[e]
        own[0] += weight * value
        own[1] += weight * value * value
        own[2] += a * value


cdef inline void sift(Py_ssize_t size, const real* x, const index* columns, Part* job,
                      Py_ssize_t row) noexcept nogil:
    """Act on the selected columns' entries. Those that only seem so go to the spare place 0."""
    cdef int passing[RUN]
    cdef Sieve sieve = job.sieve
    cdef Py_ssize_t i, e, place, count = 0, any_place = 0
    cdef double a
    for e in range(size):
        passing[count] = e
        count += sieve.may_pass[columns[e] & sieve.mask]
    if job.operation == ADD_SELECTED:
        a = job.vector[row]
        for i in range(count):
            job.sums[sieve.place[columns[passing[i]]]] += a * x[passing[i]]
    elif job.operation == COUNT_SELECTED:
        for i in range(count):
            place = sieve.place[columns[passing[i]]]
            job.filled[place] += 1
            any_place |= place
        job.row_is_wanted[row] |= any_place != 0
    else:
        for i in range(count):
            e = passing[i]
            place = sieve.place[columns[e]]
            if place:
                job.target.rows[job.filled[place]] = row
                job.target.values[job.filled[place]] = x[e] * scale_of(job.scale, columns[e])
                job.filled[place] += 1


cdef inline double checked_dot(Py_ssize_t size, const real* x, const index* columns, size_t limit,
                               const double* y) noexcept nogil:
    """x @ y[columns], or NaN if a column is out of range."""
    cdef double sums[4]
    cdef Py_ssize_t k, e = 0
    sums[:] = [0, 0, 0, 0]
    while e + 4 <= size:
        prefetch(x + e + 256)
        prefetch(columns + e + 256)
        for k in range(4):
            if <size_t>columns[e + k] >= limit:
                return NAN
            sums[k] += x[e + k] * y[columns[e + k]]
        e += 4
    for e in range(e, size):
        if <size_t>columns[e] >= limit:
            return NAN
        sums[0] += x[e] * y[columns[e]]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])
