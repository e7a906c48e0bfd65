project(
  'riata', 'c', 'cython',
  version: '0.2.0.dev0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.13',
  default_options: ['buildtype=release'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

add_project_arguments(
  '-Xboundscheck=' + get_option('checked').to_string('True', 'False'),
  '-Xwraparound=False', '-Xcdivision=True', '-Xcpow=True', '-Xauto_pickle=False',
  '-Xfreethreading_compatible=True',
  language: 'cython',
)
# These change no result; they let the compiler vectorise square roots and selections.
add_project_arguments(
  cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math'),
  language: 'c',
)
# The kernels count on constant arguments being folded into their inline helpers.
if cc.get_id() == 'clang'
  add_project_arguments(
    '-DCYTHON_INLINE=inline __attribute__((always_inline, unused))',
    language: 'c',
  )
endif

subdir('src/riata')
