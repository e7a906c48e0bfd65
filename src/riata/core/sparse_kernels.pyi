# Only C functions: see sparse_kernels.pxd.
