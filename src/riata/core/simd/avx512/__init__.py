"""The kernels, compiled for AVX-512."""
