"""Many independent single-output fits, looped without the GIL."""

from .memory cimport Arena
from .path cimport Path, Summary


cdef enum:
    GROUP = 32  # solvers set up in one hold of the GIL


def solve_range(make_solver, Py_ssize_t first, Py_ssize_t stop, alphas, left_out, bint warm, coef,
                intercept, summaries, Py_ssize_t group=GROUP):
    """Solve problems first:stop into the three arrays. If `warm`, `coef` holds the starts."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t k, count, i, p = coef.shape[1]
    cdef const double* alpha = arrays.borrow(alphas, stop)
    cdef const Py_ssize_t* column = <Py_ssize_t*>arrays.address(left_out, stop * sizeof(Py_ssize_t))
    cdef double* w = arrays.borrow(coef, stop * p)
    cdef double* b = arrays.borrow(intercept, stop)
    cdef Summary* summary = <Summary*>arrays.address(summaries, stop * sizeof(Summary))
    cdef void* paths[GROUP]
    cdef Path path
    while first < stop:
        count = min(stop - first, group, <Py_ssize_t>GROUP)
        owners = [Path(make_solver(first + i)) for i in range(count)]
        for i, path in enumerate(owners):
            path.solver.penalty.left_out = column[first + i] if column else -1
            paths[i] = <void*>path
        with nogil:
            for k in range(first, first + count):
                (<Path>paths[k - first]).fit_one(alpha[k], warm, w + k * p, b + k, summary + k)
        first += count
