test(
  'log_reader',
  executable(
    'log_reader',
    'fuzz_log.c',
    'test_log_reader.c',
    dependencies: [report_tools, weir, cmocka, dependency('zlib')],
  ),
  suite: 'host',
  timeout: 300,
)

foreach name : ['browser', 'report']
  test(
    name,
    python,
    args: [files('test_' + name + '.py'), meson.project_build_root(), 'host'],
    env: program_environment,
    depends: weir_command,
    suite: 'host',
    timeout: 300,
  )
endforeach
