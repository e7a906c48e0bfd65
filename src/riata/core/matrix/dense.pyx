"""Dense X in either order, as float32 or float64."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free, qsort

from ..linalg cimport blas
from ..runtime cimport Monitor, clear, copy, prefetch, round_up, zeroed
from ..simd cimport kernels
from ..simd.kernels cimport AHEAD, ROW_BAND, real
from ..simd.lines cimport FEW, Vectors, dot_lines, mix_lines
from .base cimport Columns, Matrix, Selection, column_at, scale_of
from .dense_copies cimport PANEL, DenseColumns, DenseStorage

from .dense_copies import QuantisedMatrix


cdef enum:
    STRIP = 8192  # rows of a column-major X whose weights stay in the cache
    TILE = 32  # rows of a row-major X that are gathered together
    DEPTH = 128  # rows of a panel that is copied for BLAS
    MANY = 6  # vectors for which that pays, if X must be centred first
    N_PARTS = 8  # of the rows, where a row-major X has too few columns to share out


cdef enum Operation:
    MOMENTS, CORRELATE, GATHER, MULTIPLY


cdef struct Pass:
    # The arguments of any operation, as a job for threads and for one switch over storage types.
    Operation operation
    void* matrix
    Selection* selection
    const double* weight
    const double* vectors
    Py_ssize_t count  # of vectors; for MOMENTS, the row that sums are taken about
    double* out
    Py_ssize_t stride  # of out
    double* mean
    double* variance
    Py_ssize_t top, bottom  # the rows, where threads share out columns
    const int64_t* order  # for gathering from rows: column << 32 | place, sorted


cdef inline Pass new_pass(Operation operation, void* matrix, Selection* selection,
                          const double* vectors, Py_ssize_t count, double* out,
                          Py_ssize_t stride) noexcept nogil:
    return Pass(operation, matrix, selection, NULL, vectors, count, out, stride, NULL, NULL, 0,
                (<Matrix>matrix).n_rows, NULL)


cdef int ascending(const void* a, const void* b) noexcept nogil:
    return 1 if (<const int64_t*>a)[0] > (<const int64_t*>b)[0] else -1


cdef class DenseMatrix(DenseStorage):
    cdef Py_ssize_t grain

    def __init__(self, X):
        self.n_rows, self.n_columns = X.shape
        cdef double size = self.n_rows * self.n_columns
        self.values = self.address(X, X.nbytes)
        self.single = X.itemsize == 4
        self.by_column = X.flags.f_contiguous
        self.order = "F"
        length = self.n_rows if self.by_column else self.n_columns
        self.most_vectors = FEW if length >= PANEL else 5 if length >= 16 else 1
        self.grain = 1 if self.by_column else 8 * PANEL
        self.pass_cost = 0.06 * X.nbytes
        if size >= 5e5 and min(self.n_rows, self.n_columns) >= PANEL:
            # Only in the cache is a centred copy quicker to read.
            self.passes_in_place = INFINITY if self.single or size > 4e6 else 120 * (
                not self.by_column)
        if self.n_rows >= 32:
            self.copy_bytes = 2 * size
            self.copy_cost = (0.9 if self.by_column else 2.0) * size

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        # Sums are taken about the heaviest row: they do not cancel, and a constant column gives 0.
        cdef Py_ssize_t i, j, heaviest = 0
        cdef double vector_total = kernels.total(self.n_rows, vector)
        for i in range(self.n_rows):
            if weight[i] > weight[heaviest]:
                heaviest = i
        cdef Pass job = new_pass(MOMENTS, <void*>self, NULL, vector, heaviest, product, 0)
        job.weight, job.mean, job.variance = weight, mean, variance
        add_up(self, job, self.n_columns, self.pass_cost, monitor)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
            mean[j] += self.entry(heaviest, j)
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t i, k, count = selection.count if self.by_column else self.n_columns
        cdef const Py_ssize_t* columns = selection.columns if self.by_column else NULL
        cdef Selection uncentred = Selection(columns, count, NULL, NULL, NULL, True)
        cdef bint late = selection.can_centre_implicitly and n_vectors <= self.most_vectors
        cdef double total
        cdef Pass job = new_pass(CORRELATE, <void*>self, &uncentred if late else selection, vectors,
                                 n_vectors, out, count)
        clear(n_vectors * count, out)
        add_up(self, job, count, self.pass_cost * n_vectors * count / self.n_columns, monitor)
        if late:
            for k in range(n_vectors):
                total = kernels.total(self.n_rows, vectors + k * self.n_rows)
                for i in range(count):
                    out[k * count + i] -= total * selection.centre[column_at(columns, i)]
        return 0

    cdef int add_product(self, const double* right, Py_ssize_t width, double* out,
                         Monitor monitor) except -1 nogil:
        if width > FEW:
            raise ValueError(f"dense X is multiplied by at most {<int>FEW} vectors at once")
        cdef Pass job = new_pass(MULTIPLY, <void*>self, NULL, right, width, out, 0)
        return monitor.share(do_pass, &job, self.n_rows, 2048 if self.by_column else 1,
                             self.pass_cost * (0.75 + 0.25 * width))

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef double* out = (<DenseColumns>target).extend(selection.count)
        cdef Pass job = new_pass(GATHER, <void*>self, selection, NULL, 0, out,
                                 (<DenseColumns>target).stride)
        cdef Py_ssize_t i, count = selection.count
        if self.by_column:
            return target.monitor.share(do_pass, &job, count, 1, 1.0 * self.n_rows * count)
        cdef int64_t* order = <int64_t*>zeroed(count * sizeof(int64_t))
        for i in range(count):
            order[i] = <int64_t>selection.columns[i] << 32 | i
        if self.n_columns > PANEL:
            qsort(order, count, sizeof(int64_t), ascending)
        job.order = order
        try:
            return target.monitor.share(do_pass, &job, self.n_rows, TILE, 2.0 * self.n_rows * count)
        finally:
            free(order)

    cdef Columns new_columns(self, Monitor monitor):
        return DenseColumns(self.n_rows, monitor)

    cdef Matrix build_screening_copy(self, Monitor monitor):
        return QuantisedMatrix(self, monitor)

    cdef void copy_panel(self, Py_ssize_t first, Py_ssize_t width, const double* centre,
                         double* out) noexcept nogil:
        cdef Py_ssize_t columns[PANEL]
        cdef int64_t order[PANEL]
        cdef Py_ssize_t i
        cdef Selection selection = Selection(&columns[0], width, centre, NULL, NULL, False)
        cdef Pass job = new_pass(GATHER, <void*>self, &selection, NULL, 0, out, self.n_rows)
        for i in range(width):
            columns[i], order[i] = first + i, <int64_t>(first + i) << 32 | i
        job.order = order
        do_pass(&job, 0, width if self.by_column else self.n_rows)


cdef int add_up(DenseMatrix X, Pass job, Py_ssize_t count, double cost,
                Monitor monitor) except -1 nogil:
    """Share out the columns or, if they make only short runs of memory, parts of the rows."""
    cdef bint has_long_runs = X.by_column or count > ROW_BAND
    cdef bint is_small = X.n_rows < 32 * N_PARTS or cost < 1e6
    if has_long_runs or is_small:
        return monitor.share(do_pass, &job, count, X.grain, cost)
    cdef Py_ssize_t part, n_sums = 3 if job.operation == MOMENTS else job.count
    cdef double* sums = <double*>zeroed(N_PARTS * n_sums * count * sizeof(double))
    cdef Pass parts[N_PARTS]
    for part in range(N_PARTS):
        parts[part] = job
        parts[part].top = X.n_rows * part // N_PARTS
        parts[part].bottom = X.n_rows * (part + 1) // N_PARTS
        parts[part].out = sums + part * n_sums * count
        parts[part].mean, parts[part].variance = (parts[part].out + count,
                                                  parts[part].out + 2 * count)
    try:
        monitor.share(do_parts, parts, N_PARTS, 1, cost)
        for part in range(N_PARTS):
            kernels.axpy(count if job.mean else n_sums * count, 1, parts[part].out, job.out)
            if job.mean:
                kernels.axpy(count, 1, parts[part].mean, job.mean)
                kernels.axpy(count, 1, parts[part].variance, job.variance)
    finally:
        free(sums)
    return 0


cdef void do_pass(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* X = (<Pass*>job).matrix
    cdef const void* values = (<DenseMatrix>X).values
    if (<DenseMatrix>X).single:
        do_typed_pass(<DenseMatrix>X, <const float*>values, <Pass*>job, first, stop)
    else:
        do_typed_pass(<DenseMatrix>X, <const double*>values, <Pass*>job, first, stop)


cdef void do_parts(void* parts, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Pass* part = <Pass*>parts + first
    while part < <Pass*>parts + stop:
        do_pass(part, 0, (<Matrix>part.matrix).n_columns)
        part += 1


cdef void do_typed_pass(DenseMatrix X, const real* values, Pass* job, Py_ssize_t first,
                        Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns
    cdef bint uncentred = job.operation == CORRELATE and job.selection.centre == NULL
    if job.operation == MULTIPLY and X.by_column:
        mix_lines(stop - first, values + first, n, NULL, p, Vectors(job.vectors, p, job.count),
                  job.out + first, n, 1)
    elif job.operation == MULTIPLY and job.count == 1:
        multiply_rows(values, p, job, first, stop)
    elif job.operation == MULTIPLY:
        dot_lines(p, values, NULL, first, stop, Vectors(job.vectors, p, job.count), job.out, n)
    elif uncentred and X.by_column:
        dot_lines(n, values, job.selection.columns, first, stop, Vectors(job.vectors, n, job.count),
                  job.out, job.stride)
    elif uncentred and (job.count > 1 or p > ROW_BAND):
        mix_lines(stop - first, values + job.top * p + first, p, NULL, job.bottom - job.top,
                  Vectors(job.vectors + job.top, n, job.count), job.out + first, p, 1)
    elif job.operation == CORRELATE and job.count >= MANY:
        while first < stop:
            correlate_panel(X, values, job, first, min(stop - first, <Py_ssize_t>PANEL))
            first += PANEL
    elif X.by_column and job.operation == MOMENTS:
        sum_by_columns(values, n, job, first, stop)
    elif X.by_column:
        pass_by_columns(values, n, job, first, stop)
    elif job.operation == GATHER:
        gather_by_rows(values, p, job, first, stop)
    else:
        while first < stop:
            pass_by_rows(values, n, p, job, first, min(stop - first, ROW_BAND))
            first += ROW_BAND


cdef void correlate_panel(DenseMatrix X, const real* values, Pass* job, Py_ssize_t first,
                          Py_ssize_t width) noexcept nogil:
    cdef double panel[PANEL * DEPTH]
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns, top = job.top, depth, i, j
    cdef const double* centre = job.selection.centre
    while top < job.bottom:
        depth = min(job.bottom - top, <Py_ssize_t>DEPTH)
        if X.by_column:
            for i in range(width):
                j = column_at(job.selection.columns, first + i)
                kernels.rescale(depth, values + j * n + top, centre[j], 1, panel + i * DEPTH)
            blas.add_product(c"T", width, depth, panel, DEPTH, job.count, job.vectors + top, n,
                             job.out + first, job.stride)
        else:
            for i in range(depth):
                for j in range(0, width, 8):
                    prefetch(values + (top + i + 8) * p + first + j)
                for j in range(width):
                    panel[i * PANEL + j] = values[(top + i) * p + first + j] - centre[first + j]
            blas.add_product(c"N", width, depth, panel, PANEL, job.count, job.vectors + top, n,
                             job.out + first, job.stride)
        top += depth


cdef void sum_by_columns(const real* values, Py_ssize_t n, Pass* job, Py_ssize_t first,
                         Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t j, top = 0
    cdef double sums[3]
    while top < n:
        for j in range(first, stop):
            kernels.column_sums(min(n - top, <Py_ssize_t>STRIP), values + j * n + top,
                                values[j * n + job.count], job.weight + top, job.vectors + top,
                                sums)
            job.mean[j] += sums[0]
            job.variance[j] += sums[1]
            job.out[j] += sums[2]
        top += STRIP


cdef void pass_by_columns(const real* values, Py_ssize_t n, Pass* job, Py_ssize_t first,
                          Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef const real* x
    for i in range(first, stop):
        j = column_at(job.selection.columns, i)
        x = values + j * n
        if job.operation == GATHER:
            kernels.rescale(n, x, job.selection.centre[j], scale_of(job.selection.scale, j),
                            job.out + i * job.stride)
        else:
            for k in range(job.count):
                job.out[k * job.stride + i] = kernels.centred_dot(n, x, job.selection.centre[j],
                                                                  job.vectors + k * n)


cdef struct Quartet:
    # One row from each quarter of some rows: four long runs of memory, which are easy to fetch.
    Py_ssize_t row[4]
    double share[4]  # 0 for a row that only fills a gap


cdef inline void seek(Quartet* q, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t i,
                      const real* values, Py_ssize_t p, const real** x) noexcept nogil:
    """Go to quartet i from the one before. The last takes the rows that are left over."""
    cdef Py_ssize_t k, row, quarter = (bottom - top) // 4
    if 0 < i < quarter:
        for k in range(4):
            q.row[k] += 1
            x[k] += p
        return
    for k in range(4):
        row = top + (k * quarter if i < quarter else 4 * quarter + k)
        q.row[k], q.share[k] = min(row, bottom - 1), row < bottom
        x[k] = values + q.row[k] * p


cdef inline double* pick(const Quartet* q, const double* vector, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(4):
        out[k] = vector[q.row[k]] * q.share[k]
    return out


cdef void multiply_rows(const real* values, Py_ssize_t p, Pass* job, Py_ssize_t top,
                        Py_ssize_t bottom) noexcept nogil:
    cdef const real* x[4]
    cdef double products[4]
    cdef Py_ssize_t i, k
    cdef Quartet q
    if p < PANEL:
        for i in range(top, bottom):
            job.out[i] += kernels.centred_dot(p, values + i * p, 0, job.vectors)
        return
    for i in range((bottom - top + 3) // 4):
        seek(&q, top, bottom, i, values, p, x)
        kernels.dot_rows(p, x, job.vectors, products)
        for k in range(4):
            job.out[q.row[k]] += products[k] if q.share[k] else 0


cdef void pass_by_rows(const real* values, Py_ssize_t n, Py_ssize_t p, Pass* job, Py_ssize_t first,
                       Py_ssize_t width) noexcept nogil:
    cdef double sums[3 * ROW_BAND]
    cdef const real* x[4]
    cdef double a[8]
    cdef Py_ssize_t i, k, ahead = <Py_ssize_t>AHEAD if width == p else p
    cdef Quartet q
    cdef bint moments = job.operation == MOMENTS
    cdef const double* centre = NULL
    values += first
    if moments:
        for k in range(3):
            clear(width, sums + k * ROW_BAND)
    elif job.selection.centre:
        centre = job.selection.centre + first
    for i in range((job.bottom - job.top + 3) // 4):
        seek(&q, job.top, job.bottom, i, values, p, x)
        if moments:
            kernels.row_sums(width, x, ahead, values + job.count * p, pick(&q, job.weight, a),
                             pick(&q, job.vectors, a + 4), sums)
        else:
            for k in range(job.count):
                kernels.add_centred_rows(width, pick(&q, job.vectors + k * n, a), x, ahead,
                                         centre, job.out + k * p + first)
    if moments:
        copy(width, sums, job.mean + first)
        copy(width, sums + ROW_BAND, job.variance + first)
        copy(width, sums + 2 * ROW_BAND, job.out + first)


cdef void gather_by_rows(const real* values, Py_ssize_t p, Pass* job, Py_ssize_t top,
                         Py_ssize_t bottom) noexcept nogil:
    cdef Py_ssize_t i, j, row, count = job.selection.count
    cdef Py_ssize_t row_bytes = p * sizeof(real)
    # The hardware cannot follow short rows: each column fetches a share of the next tile.
    cdef Py_ssize_t share = round_up(TILE * row_bytes // count, 64) if row_bytes <= 4096 else 0
    cdef double centre, scale
    cdef const real* x
    cdef double* out
    while top < bottom:
        for i in range(count):
            if share <= 64 * TILE:
                for row in range(i * share, (i + 1) * share, 64):
                    prefetch(<const char*>(values + (top + TILE) * p) + row)
            out = job.out + <int>job.order[min(i + 4, count - 1)] * job.stride + top
            for row in range(0, TILE, 8):
                prefetch(out + row)
            j, out = job.order[i] >> 32, job.out + <int>job.order[i] * job.stride + top
            centre, scale = job.selection.centre[j], scale_of(job.selection.scale, j)
            x = values + top * p + j
            for row in range(min(bottom - top, <Py_ssize_t>TILE)):
                out[row] = (x[row * p] - centre) * scale
        top += TILE
