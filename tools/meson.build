# Reading and playing logs, which the tests and the benchmarks use too.
log_tools = declare_dependency(
  link_with: static_library(
    'log_tools',
    'log/array.c',
    'log/clock.c',
    'log/field.c',
    'log/left_out.c',
    'log/lines.c',
    'log/log.c',
    'log/row.c',
    'log/rows.c',
    'log/source.c',
    'player.c',
    'progress.c',
    'script.c',
    include_directories: private_includes,
    dependencies: [dependency('zlib'), threads],
  ),
  include_directories: private_includes,
)

# Studying a log and drawing its page.
report_tools = declare_dependency(
  link_with: static_library(
    'report_tools',
    'report/advice.c',
    'report/census.c',
    'report/chart.c',
    'report/page.c',
    'report/study.c',
    'report/style.c',
    'report/tables.c',
    'report/timeline.c',
    'report/words.c',
    'trial.c',
    dependencies: log_tools,
  ),
  dependencies: log_tools,
)

weir_command = executable(
  'weir',
  'command.c',
  'info.c',
  'main.c',
  'output.c',
  'replay.c',
  'report.c',
  dependencies: [report_tools, weir_memory],
  install: true,
  install_dir: wheel ? package_folder : get_option('bindir'),
  install_tag: 'runtime',
  install_rpath: wheel ? '$ORIGIN' : '$ORIGIN' / fs.relative_to(
    get_option('prefix') / get_option('libdir'),
    get_option('prefix') / get_option('bindir'),
  ),
)
