"""The few BLAS and LAPACK calls in use, by value. Matrices are column-major."""

from scipy.linalg.cython_blas cimport blas_int, dgemm, dsyrk, dtrmm, dtrsm
from scipy.linalg.cython_lapack cimport dlauu2, dpotrf, dpotrs, dpstrf, dsyev, dtrti2


cdef inline void add_product(char transpose, blas_int n_a, blas_int depth, const double* a,
                             blas_int lda, blas_int n_b, const double* b, blas_int ldb, double* out,
                             blas_int ld) noexcept nogil:
    # out += a.T @ b if transpose is "T" else a @ b
    cdef double one = 1
    dgemm(&transpose, "N", &n_a, &n_b, &depth, &one, <double*>a, &lda, <double*>b, &ldb, &one, out,
          &ld)


cdef inline void add_gram(bint transpose, blas_int size, blas_int depth, double sign,
                          const double* a, blas_int lda, double* out, blas_int ld) noexcept nogil:
    # tril(out) += sign * (a.T @ a if transpose else a @ a.T)
    cdef double one = 1
    cdef char mode = c"T" if transpose else c"N"
    dsyrk("L", &mode, &size, &depth, &sign, <double*>a, &lda, &one, out, &ld)


cdef inline void divide_by_transpose(blas_int rows, blas_int size, double* lower, double* b,
                                     blas_int ld) noexcept nogil:
    # b = b @ inv(lower.T)
    cdef double one = 1
    dtrsm("R", "L", "T", "N", &rows, &size, &one, lower, &ld, b, &ld)


cdef inline bint factorise(blas_int size, double* a, blas_int ld) noexcept nogil:
    # a = cholesky(a); false unless a is positive definite
    cdef blas_int info
    dpotrf("L", &size, a, &ld, &info)
    return info == 0


cdef inline blas_int factorise_pivoted(blas_int size, double* a, Py_ssize_t* pivots, double least,
                                       double* work) noexcept nogil:
    # a = cholesky(a[pivots][:, pivots]) down to pivots of `least`, whose number is returned
    cdef blas_int i, info, rank
    dpstrf("L", &size, a, &size, <blas_int*>pivots, &rank, &least, work, &info)
    for i in range(size - 1, -1, -1):
        pivots[i] = (<blas_int*>pivots)[i] - 1
    return rank


cdef inline void multiply_by_lower(char side, char transpose, blas_int rows, blas_int width,
                                   double sign, double* lower, double* b,
                                   blas_int ld) noexcept nogil:
    # b = sign * (L @ b if side is "L" else b @ L), with L = tril(lower) or its transpose
    dtrmm(&side, "L", &transpose, "N", &rows, &width, &sign, lower, &ld, b, &ld)


cdef inline void invert_lower(blas_int size, double* a, blas_int ld) noexcept nogil:
    # tril(a) = inv(tril(a)), without blocks
    cdef blas_int info
    dtrti2("L", "N", &size, a, &ld, &info)


cdef inline void square_lower(blas_int size, double* a, blas_int ld) noexcept nogil:
    # tril(a) = tril(tril(a).T @ tril(a)), without blocks
    cdef blas_int info
    dlauu2("L", &size, a, &ld, &info)


cdef inline void solve_factorised(blas_int size, blas_int width, double* lower, blas_int ld,
                                  double* b, blas_int ldb) noexcept nogil:
    # b = inv(lower @ lower.T) @ b
    cdef blas_int info
    dpotrs("L", &size, &width, lower, &ld, b, &ldb, &info)


cdef inline bint diagonalise(blas_int size, double* a, double* values, double* work) noexcept nogil:
    # values, a = eigh(a); work holds 3 * size
    cdef blas_int info, n_work = 3 * size
    dsyev("V", "L", &size, a, &size, values, work, &n_work, &info)
    return info == 0
