install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'riata',
  install_tag: 'python-runtime',
  exclude_directories: ['core', '__pycache__', 'estimators/__pycache__'],
  exclude_files: ['meson.build'],
)

subdir('core')
