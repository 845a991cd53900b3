foreach name, backend : {
  'endings': 'cuda',
  'frameworks': 'cuda',
  'package': 'host',
  'random_programs': 'cuda',
}
  test(
    name,
    python,
    args: [files('test_' + name + '.py'), meson.project_build_root(), backend],
    env: program_environment,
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
else
  test('torch_abi', python, args: skipped + 'torch', suite: 'host')
endif
