caches = []
foreach folder : ['_api', '_backends', '_inputs', '_models', '_plan', '_problem', '_results',
                  '_tuning', 'estimators']
  caches += folder / '__pycache__'
endforeach
install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'riata',
  install_tag: 'python-runtime',
  exclude_directories: ['core', '__pycache__'] + caches,
  exclude_files: ['meson.build'],
)

subdir('core')
