foreach name, backends : {
  'endings': ['cuda'],
  'frameworks': ['cuda'],
  'package': ['host'],
  'random_programs': ['cuda'],
  'torch_allocator': ['host', 'cuda'],
}
  scripts += [[name, files('test_' + name + '.py'), backends, 900]]
endforeach
scripts += [['torch_abi', files('check_torch.py'), ['host'], 300]]

# Tests compile these two for the PyTorch at hand. These targets give the linter their flags.
static_library('fake_cuda', 'fake_cuda.c', include_directories: public_includes, dependencies: cuda_headers)
if 'torch' in packages
  static_library(
    'torch_abi',
    'torch_abi.cpp',
    cpp_args: ['-isystem', packages['torch'] / 'include'],
    include_directories: private_includes,
    dependencies: cuda_headers,
    build_by_default: false,
  )
endif
