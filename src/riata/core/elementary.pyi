# Only C functions: see kernels.pxd.
