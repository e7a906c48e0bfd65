"""The working set's columns, copied out of X as float64 and numbered by slot."""

from libc.math cimport sqrt

from . cimport blas, kernels
from .memory cimport clear
from .several cimport Vectors, mix_lines


cdef class Columns(Arena):
    """What the solver does with gathered columns. A NULL `weight` stands for ones.

    `centred` tells whether gathering subtracts the columns' centres. `rowless` columns come from
    a Gram matrix, and allow covariance updates only, unless `axpy` `applies_gram` itself.
    Asking for `remote` ones takes a round of
    communication. `cross` needs about `cross_bytes` of memory.
    """

    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        self.n_rows = n_rows
        self.monitor = monitor

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil:
        """Called before `square` and `cross` meet new columns, or a `refreshed` curvature."""
        return 0

    cdef int settle(self) except -1 nogil:
        """Called before `dot` and `axpy` meet penalised columns."""
        return 0

    cdef int read_source(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vector,
                         double* out) except -1 nogil:
        """If some of these rising slots are still in X, set out[slots] = `dots`, and say so."""
        return False

    cdef int append_ones(self) except -1 nogil:
        """Append the intercept's column."""
        raise NotImplementedError

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        """x @ (weight * vector)"""

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        """vector += a * weight * x"""

    cdef const double* interleave(self, const double* vectors, Py_ssize_t width,
                                  Py_ssize_t count) except? NULL nogil:
        """A copy by rows for `dots` to take in their place, if that pays for so many columns.

        It lasts until the next call of this, or of `combine`.
        """
        return NULL

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        """out = X[:, slots].T @ vectors.T, for `width` vectors."""
        cdef Py_ssize_t i, k
        for i in range(count):
            for k in range(width):
                out[i * width + k] = self.dot(slots[i], vectors + k * self.n_rows, NULL)

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        """vectors += (X[:, slots] @ a).T, where a is (count, width)."""
        cdef Py_ssize_t i, k
        for i in range(count):
            for k in range(width):
                self.axpy(slots[i], a[i * width + k], vectors + k * self.n_rows, NULL)
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        """Return weight @ x**2, and set total = weight @ x."""

    cdef void squares(self, Py_ssize_t slot, const double* interleaved, Py_ssize_t width,
                      double* out) noexcept nogil:
        """out = x**2 @ weights, which `interleave` gave. It may write three more entries."""

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        """out[i * n_b + j] += x[a[i]] @ (weight * x[b[j]]). If a is b, j >= i is enough."""
        raise NotImplementedError

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        """Nanoseconds for one `dot` or `axpy`."""

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        """Nanoseconds for a `cross` of typical columns."""

    cdef double foresee(self, Py_ssize_t count, double n_entries) noexcept nogil:
        """Let costs reckon with columns that are yet to come. Return the `pass_cost` of one."""
        return self.pass_cost(0)


cdef inline bint consecutive(const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if slots[i] != slots[0] + i:
            return False
    return True


cdef enum:
    PANEL = 192  # the fewest columns that BLAS multiplies at nearly full speed
    SLIM = 40  # the most columns for which BLAS would spend too long repacking the other side


cdef struct Product:
    # out += left.T @ right; left[:, slots] if there are slots.
    Py_ssize_t rows
    double* left
    Py_ssize_t left_stride
    const Py_ssize_t* slots
    double* right
    Py_ssize_t n_right
    double* out


cdef void multiply_panel(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """The rows first:stop of a Product; a triangle of them, if left is right."""
    cdef Product* p = <Product*>job
    cdef double* left = p.left + first * p.left_stride
    cdef double* out = p.out + first * p.n_right
    cdef Py_ssize_t done = stop if p.left == p.right else 0
    if done:
        blas.add_gram(True, stop - first, p.rows, 1, left, p.rows, out + first, p.n_right)
    if p.slots:
        kernels.add_dots(p.rows, p.left, p.left_stride, p.slots + first, stop - first, p.right,
                         p.rows, p.n_right, out)
    elif done < p.n_right:
        blas.add_cross(p.rows, p.n_right - done, p.right + done * p.rows, p.rows, stop - first,
                       left, p.left_stride, out + done, p.n_right)


cdef struct Combination:
    void* columns
    const Py_ssize_t* slots
    Py_ssize_t count, width
    const double* a
    double* out


cdef void combine_rows(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Combination* c = <Combination*>job
    cdef Py_ssize_t n = (<DenseColumns>c.columns).n_rows, stride = (<DenseColumns>c.columns).stride
    mix_lines(stop - first, (<DenseColumns>c.columns).values + first, stride, c.slots, c.count,
              Vectors(c.a, 1, c.width), c.out + first, n, c.width)


cdef inline Py_ssize_t strip_height(Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    """So many rows of four columns stay in the nearest cache while several vectors use them."""
    return n_rows if width == 1 else 512


cdef class DenseColumns(Columns):
    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        Columns.__init__(self, n_rows, monitor)
        self.centred = True
        self.stride = (n_rows + 7) // 8 * 8

    cdef double* extend(self, Py_ssize_t count) except NULL nogil:
        """Room for `count` more columns, `stride` apart."""
        self.reserve(&self.values, (self.count + count) * self.stride)
        self.count += count
        return self.values + (self.count - count) * self.stride

    cdef int append_ones(self) except -1 nogil:
        cdef double* x = self.extend(1)
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            x[i] = 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return kernels.weighted_dot(self.n_rows, self.values + slot * self.stride, vector, weight)

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        kernels.weighted_axpy(self.n_rows, a, self.values + slot * self.stride, vector, weight)

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, first = 0, rows
        clear(count * width, out)
        while first < n:
            rows = min(n - first, strip_height(n, width))
            kernels.add_dots(rows, self.values + first, self.stride, slots, count, vectors + first,
                             n, width, out)
            first += rows

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Combination job = Combination(<void*>self, slots, count, width, a, vectors)
        return self.monitor.share(combine_rows, &job, self.n_rows, 2048,
                                  count * (1 + width) / 2.0 * self.pass_cost(0))

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        cdef const double* x = self.values + slot * self.stride
        cdef double sums[3]
        if weight == NULL:
            total[0] = kernels.total(self.n_rows, x)
            return kernels.dot(self.n_rows, x, x)
        kernels.column_sums(self.n_rows, x, 0, weight, weight, sums)
        total[0] = sums[0]
        return sums[1]

    cdef void pack(self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t first,
                   Py_ssize_t rows, const double* weight, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            kernels.multiply(rows, self.values + slots[i] * self.stride + first, weight,
                             out + i * rows)

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef bint slim = n_b <= SLIM, in_place = slim or consecutive(a, n_a)
        cdef Py_ssize_t chunk = min(self.n_rows, 1024 * (1 + (n_b < 16)) if slim else 512)
        cdef Py_ssize_t first = 0, rows, i
        self.reserve(&self.packed, chunk * (1 + n_b + (0 if in_place or a == b else n_a)))
        cdef double* root = self.packed
        cdef double* right = root + chunk
        cdef Product product
        while first < self.n_rows:
            rows = min(chunk, self.n_rows - first)
            product = Product(rows, right, rows, NULL, right, n_b, out)
            if a == b and not slim:
                for i in range(rows if weight else 0):
                    root[i] = sqrt(weight[first + i])
                self.pack(b, n_b, first, rows, root if weight else NULL, right)
            else:
                self.pack(b, n_b, first, rows, weight + first if weight else NULL, right)
                if in_place:
                    product.left = self.values + first + (0 if slim else a[0] * self.stride)
                    product.slots = a if slim else NULL
                    product.left_stride = self.stride
                else:
                    product.left = right + chunk * n_b
                    self.pack(a, n_a, first, rows, NULL, product.left)
            self.monitor.share(multiply_panel, &product, n_a, 16 if slim else PANEL,
                               self.cross_cost(n_a, n_b) * rows / self.n_rows / (1 + (a == b)))
            first += rows
        return 0

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 15 + 0.22 * self.n_rows

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return 500 + self.n_rows * (0.055 * n_a * n_b + 0.2 * n_a + 0.4 * n_b)
