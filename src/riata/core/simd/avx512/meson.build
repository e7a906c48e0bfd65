foreach name : vectorised
  py.extension_module(
    name, '..' / name + '.pyx',
    c_args: ['-mfma', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mprefer-vector-width=512'],
    cython_args: cython_args, dependencies: libm, install: true, subdir: 'riata/core/simd/avx512',
  )
endforeach
py.install_sources('__init__.py', subdir: 'riata/core/simd/avx512')
