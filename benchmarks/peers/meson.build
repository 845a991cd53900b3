# Finds RMM and PyTorch in their makers' Python packages. The tests use RMM too.
add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')
packages = {}
foreach name : ['librmm', 'rapids_logger', 'torch']
  found = run_command(python, files('../packages.py'), name, check: true).stdout().strip()
  if found != ''
    packages += {name: found}
  endif
endforeach

rmm = dependency('', required: false)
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
endif
