foreach name : vectorised
  py.extension_module(
    name, '..' / name + '.pyx',
    c_args: cc.get_argument_syntax() == 'msvc' ? ['/arch:AVX2'] : ['-mavx2', '-mfma'],
    cython_args: cython_args, dependencies: libm, install: true, subdir: 'riata/core/simd/avx2',
  )
endforeach
py.install_sources('__init__.py', subdir: 'riata/core/simd/avx2')
