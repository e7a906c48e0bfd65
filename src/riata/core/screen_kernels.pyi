# Only C functions: see screen_kernels.pxd.
