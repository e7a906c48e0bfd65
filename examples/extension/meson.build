project('riata-extension', 'c', 'cython', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)
riata = run_command(py, '-c', 'import riata; print(riata.get_include())', check: true)

py.extension_module(
  'riata_extension', 'riata_extension.pyx',
  cython_args: ['--include-dir', riata.stdout().strip()],
  dependencies: meson.get_compiler('c').find_library('m', required: false),
  install: true,
)
