# Each has a .pyx and a .pyi file. One with a .pxd file can be cimported, by other packages too.
modules = {
  '.': ['api', 'loss', 'penalty', 'runtime'],
  'linalg': ['cholesky', 'products'],
  'losses': ['cox', 'separable'],
  'matrix': ['base', 'csc', 'csr', 'dense', 'dense_copies', 'rowless', 'sparse'],
  'model': ['hessian', 'quadratic', 'screen', 'working_set'],
  'proof': ['certificate', 'rounding'],
  'simd': ['elementwise', 'kernels', 'lines', 'low_precision'],
  'solver': [
    'descend', 'multitask', 'newton', 'path', 'quasi_newton', 'solve', 'start', 'support', 'sweep',
  ],
}

fs = import('fs')
libm = cc.find_library('m', required: false)
cython_args = ['--include-dir', meson.project_source_root() / 'src']
# Loops over a block are short, and a vector load must wait for the scalar stores that it spans.
blockwise = ['certificate', 'multitask', 'penalty', 'sweep']
unvectorised = cc.get_supported_arguments('-fno-tree-vectorize')

foreach folder, names : modules
  target = folder == '.' ? 'riata/core' : 'riata/core' / folder
  py.install_sources(folder / '__init__.py', subdir: target)
  foreach name : names
    py.extension_module(
      name, folder / name + '.pyx',
      c_args: name in blockwise ? unvectorised : [],
      cython_args: cython_args, dependencies: libm, install: true, subdir: target,
    )
    py.install_sources(folder / name + '.pyi', subdir: target)
    if fs.exists(folder / name + '.pxd')
      py.install_sources(folder / name + '.pxd', subdir: target)
    endif
  endforeach
endforeach
py.install_sources('__init__.pxd', subdir: 'riata/core')
py.install_sources('linalg/blas.pxd', subdir: 'riata/core/linalg')
py.install_sources('simd/pack.pxd', subdir: 'riata/core/simd')

if host_machine.cpu_family() == 'x86_64'
  vectorised = modules['simd']
  subdir('simd/avx2')
  if cc.get_argument_syntax() == 'gcc'
    subdir('simd/avx512')
  endif
endif
