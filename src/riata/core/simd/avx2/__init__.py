"""The kernels, compiled for AVX2 and FMA."""
