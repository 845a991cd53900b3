maths = cc.find_library('m')
executable(
  'bench_allocators',
  'allocators.c',
  'loads.c',
  dependencies: [log_tools, weir, maths, dependency('dl')],
)
executable('bench_room', 'room.c', dependencies: [log_tools, weir])
shared_module('peer_weir', 'peers/weir.c', dependencies: [log_tools, weir])
shared_module(
  'peer_async',
  'peers/async.c',
  include_directories: private_includes,
  dependencies: cuda_runtime,
)

# The other peers come from their makers' Python packages. run.py says where their libraries are.
python = find_program('python3')
packages = {}
foreach name : ['librmm', 'rapids_logger', 'torch']
  found = run_command(python, files('packages.py'), name, check: true).stdout().strip()
  if found != ''
    packages += {name: found}
  endif
endforeach
if packages.keys().length() == 0
  subdir_done()
endif
add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

if 'librmm' in packages and 'rapids_logger' in packages
  # RMM brings the CCCL that it was built with, which must come before the toolkit's.
  rmm_headers = [
    '-I' + packages['librmm'] / 'include/rapids',
    '-isystem',
    packages['librmm'] / 'include',
    '-isystem',
    packages['rapids_logger'] / 'include',
  ]
  rmm = declare_dependency(
    compile_args: rmm_headers,
    dependencies: [
      cxx.find_library('rmm', dirs: packages['librmm'] / 'lib64'),
      cxx.find_library('rapids_logger', dirs: packages['rapids_logger'] / 'lib64'),
      cuda_runtime,
    ],
  )
  shared_module(
    'peer_rmm',
    'peers/rmm.cpp',
    include_directories: private_includes,
    override_options: ['cpp_std=c++20'],
    dependencies: rmm,
  )
  executable(
    'bench_algorithms',
    custom_target(
      input: 'peers/thrust.cu',
      output: 'thrust.o',
      depfile: 'thrust.d',
      command: nvcc_compile + rmm_headers + ['--expt-relaxed-constexpr'],
    ),
    link_language: 'cpp',
    dependencies: [rmm, weir],
  )
endif

if 'torch' in packages and fs.exists(packages['torch'] / 'lib/libc10_cuda.so')
  shared_module(
    'peer_torch',
    'peers/torch.cpp',
    cpp_args: ['-isystem', packages['torch'] / 'include'],
    include_directories: private_includes,
    override_options: ['cpp_std=c++20'],
    dependencies: [
      cuda_headers,
      cxx.find_library('c10_cuda', dirs: packages['torch'] / 'lib'),
      cxx.find_library('c10', dirs: packages['torch'] / 'lib'),
    ],
  )
endif
