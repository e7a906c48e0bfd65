cdef struct Request:
    double alpha
    double l1_ratio
    bint fit_intercept
    double tol
    Py_ssize_t max_iter


cdef struct Report:
    double intercept
    double objective
    double gap
    Py_ssize_t n_iter
    bint converged


cdef inline Request lasso_request(double alpha) noexcept nogil:
    """The defaults of `riata.solve`."""
    return Request(alpha, 1, True, 1e-6, 100_000)


cdef int solve_least_squares(Py_ssize_t n_rows, Py_ssize_t n_columns, const double* X,
                             bint row_major, const double* y, Request request, double* coef,
                             Report* report) except -1 nogil
