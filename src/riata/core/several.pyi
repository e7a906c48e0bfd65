# Only C functions: see several.pxd.
