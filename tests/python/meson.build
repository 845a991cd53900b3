python_environment = program_environment
# The interpreter was built without sanitizers, so theirs must be loaded first.
foreach word, library : {'address': 'libasan.so', 'thread': 'libtsan.so'}
  if sanitizers.contains(word)
    found = run_command(cc.cmd_array(), '-print-file-name=' + library, check: true)
    python_environment.set('SANITIZER_LIBRARIES', found.stdout().strip() + ' libstdc++.so.6')
  endif
endforeach

foreach name, backend : {'package': 'host', 'frameworks': 'cuda'}
  test(
    name,
    python,
    args: [files('test_' + name + '.py'), meson.project_build_root(), backend],
    env: python_environment,
    depends: [python_package, weir_command],
    suite: backend == 'cuda' ? 'gpu' : 'host',
    is_parallel: backend == 'host',
    timeout: 900,
  )
endforeach

if 'torch' in packages
  torch_abi = executable(
    'torch_abi',
    'torch_abi.cpp',
    cpp_args: ['-isystem', packages['torch'] / 'include'],
    include_directories: private_includes,
    override_options: ['cpp_std=c++20'],
    dependencies: [cuda_headers, cxx.find_library('c10', dirs: packages['torch'] / 'lib')],
  )
  test('torch_abi', torch_abi, suite: 'host')
endif
