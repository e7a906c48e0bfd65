"""Factors and Gram matrices, on BLAS and LAPACK."""
