foreach name, backends : {
  'endings': ['cuda'],
  'frameworks': ['cuda'],
  'package': ['host'],
  'random_programs': ['cuda'],
  'torch_allocator': ['host', 'cuda'],
}
  foreach backend : backends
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
endforeach

test(
  'torch_abi',
  python,
  args: [files('check_torch.py'), meson.project_build_root(), 'host'],
  env: program_environment,
  depends: python_package,
  suite: 'host',
  timeout: 300,
)

# Tests compile these two for the PyTorch at hand. These targets give the linter their flags.
static_library('fake_cuda', 'fake_cuda.c', include_directories: public_includes, dependencies: cuda_headers)
if 'torch' in packages
  static_library(
    'torch_abi',
    'torch_abi.cpp',
    cpp_args: ['-isystem', packages['torch'] / 'include'],
    include_directories: private_includes,
    override_options: ['cpp_std=c++20'],
    dependencies: cuda_headers,
    build_by_default: false,
  )
endif
