from .hessian cimport Hessian
from .quadratic cimport ResidualUpdates


cdef ResidualUpdates new_residual_updates(Hessian hessian, bint shuffled)
