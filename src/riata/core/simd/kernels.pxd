ctypedef fused real:
    float
    double

cdef enum:
    AHEAD = 384  # entries to fetch in advance; the hardware alone does not cross pages
    ROW_BAND = 2056  # columns of a row-major X whose sums stay in the cache

# Wherever `weight` appears it may be NULL, which stands for ones.
cdef double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil
cdef double weighted_dot(Py_ssize_t n, const double* x, const double* y,
                         const double* weight) noexcept nogil
cdef double centred_dot(Py_ssize_t n, const real* x, double centre, const double* y) noexcept nogil
cdef double squared_distance(Py_ssize_t n, const double* x, const double* y,
                             const double* variance) noexcept nogil
cdef double weighted_difference(Py_ssize_t n, const double* x, const double* y,
                                const double* weight, double* out) noexcept nogil
cdef double total(Py_ssize_t n, const double* x) noexcept nogil
cdef void axpy(Py_ssize_t n, double a, const double* x, double* y) noexcept nogil
cdef void weighted_axpy(Py_ssize_t n, double a, const double* x, double* y,
                        const double* weight) noexcept nogil
cdef void add_centred_rows(Py_ssize_t n, const double* a, const real** rows, Py_ssize_t ahead,
                           const double* centre, double* y) noexcept nogil
cdef void dot_rows(Py_ssize_t n, const real** x, const double* y, double* out) noexcept nogil
cdef void add_dots(Py_ssize_t n, const real* X, Py_ssize_t stride, const Py_ssize_t* columns,
                   Py_ssize_t count, const double* Y, Py_ssize_t y_stride, Py_ssize_t width,
                   double* out) noexcept nogil
cdef void add_multiples(Py_ssize_t n, const double* a, const real* X, Py_ssize_t stride,
                        const Py_ssize_t* columns, Py_ssize_t count, double* y) noexcept nogil
cdef void substitute(Py_ssize_t n, const double* L, Py_ssize_t stride, double* x) noexcept nogil
cdef void substitute_back(Py_ssize_t n, const double* L, Py_ssize_t stride,
                          double* x) noexcept nogil
cdef void multiply(Py_ssize_t n, const double* x, const double* weight, double* out) noexcept nogil
cdef void rescale(Py_ssize_t n, const real* x, double centre, double scale,
                  double* out) noexcept nogil
cdef void rotate(Py_ssize_t n, double cosine, double sine, double* x, double* y) noexcept nogil

cdef void column_sums(Py_ssize_t n, const real* x, double origin, const double* weight,
                      const double* vector, double* sums) noexcept nogil
cdef void row_sums(Py_ssize_t n, const real** rows, Py_ssize_t ahead, const real* origin,
                   const double* weight, const double* vector, double* sums) noexcept nogil
