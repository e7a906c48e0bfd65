# Modules with a .pxd file can be cimported, by other packages too.
with_headers = [
  'anderson', 'api', 'certificate', 'cholesky', 'columns', 'deferred', 'dense', 'descend',
  'elementary', 'gram', 'hessian', 'inverse', 'kernels', 'loss', 'matrix', 'memory', 'monitor',
  'multitask', 'newton', 'path', 'penalty', 'planner', 'preconditioner', 'quadratic',
  'quasi_newton', 'screen', 'screen_kernels', 'several', 'solve', 'sparse',
  'sparse_columns', 'sparse_kernels', 'support', 'sweep', 'whitening',
  'working_set', 'variables', 'conditioning',
]
without_headers = [
  'batch', 'cox', 'cpu', 'csc', 'csr', 'draft', 'leverage', 'piecewise', 'products', 'point',
  'quantised', 'remote', 'thin', 'tweedie', 'window',
]

libm = cc.find_library('m', required: false)
cython_args = ['--include-dir', meson.project_source_root() / 'src']
# Loops over a block are short, and a vector load must wait for the scalar stores that it spans.
blockwise = ['anderson', 'certificate', 'multitask', 'penalty', 'sweep']
unvectorised = cc.get_supported_arguments('-fno-tree-vectorize')

foreach name : with_headers + without_headers
  py.extension_module(
    name, name + '.pyx',
    c_args: name in blockwise ? unvectorised : [],
    cython_args: cython_args, dependencies: libm, install: true, subdir: 'riata/core',
  )
  py.install_sources(name + '.pyi', subdir: 'riata/core')
endforeach

foreach name : with_headers + ['__init__', 'blas', 'pack', 'sparse_line']
  py.install_sources(name + '.pxd', subdir: 'riata/core')
endforeach
py.install_sources('__init__.py', subdir: 'riata/core')

if host_machine.cpu_family() == 'x86_64'
  vectorised = ['draft', 'elementary', 'kernels', 'screen_kernels', 'several', 'sparse_kernels']
  subdir('avx2')
  if cc.get_argument_syntax() == 'gcc'
    subdir('avx512')
  endif
endif
