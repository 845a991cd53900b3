# Reading and playing logs, which the tests and the benchmarks use too.
log_tools = declare_dependency(
  link_with: static_library(
    'log_tools',
    'log/lines.c',
    'log/log.c',
    'log/map.c',
    'log/row.c',
    'player.c',
    'script.c',
    include_directories: private_includes,
    dependencies: [dependency('zlib'), threads],
  ),
  include_directories: private_includes,
)

weir_command = executable(
  'weir',
  'info.c',
  'main.c',
  'replay.c',
  dependencies: [log_tools, weir],
  install: true,
  install_rpath: '$ORIGIN' / fs.relative_to(
    get_option('prefix') / get_option('libdir'),
    get_option('prefix') / get_option('bindir'),
  ),
)
