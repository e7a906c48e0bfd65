cimport cython

from .hessian cimport row_weights
from .quadratic cimport ResidualUpdates, centring, shift_total
from .sparse_columns cimport Column, SparseColumns, expect
from .sparse_line cimport line_axpy, line_dot


@cython.final
cdef class SparseUpdates(ResidualUpdates):
    cdef SparseColumns sparse


# Both serve variable v, which is that of a slot for output k.

cdef inline double sparse_correlation(SparseUpdates model, Py_ssize_t v, Py_ssize_t slot,
                                      Py_ssize_t k) noexcept nogil:
    cdef Column x = model.sparse.column[slot]
    expect(model.sparse, min(slot + 1, model.sparse.count - 1))  # sweeps go in this order
    return (line_dot(x.size, x.values, x.rows, model.state + k * model.hessian.n_rows)
            - centring(model, v, k))


cdef inline void sparse_move(SparseUpdates model, Py_ssize_t v, Py_ssize_t slot, Py_ssize_t k,
                             double step) noexcept nogil:
    cdef Column x = model.sparse.column[slot]
    shift_total(model, v, k, step)
    line_axpy(x.size, -step * model.hessian.unit, x.values, x.rows,
              model.state + k * model.hessian.n_rows, row_weights(model.hessian, k))
