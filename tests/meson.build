support_sources = files('per_thread.c', 'stacks.c', 'support.c')
test_dependencies = [cmocka, threads, log_tools, cc.find_library('m')]
nvrtc_environment = environment()
nvrtc_environment.append('LD_LIBRARY_PATH', cuda_libraries)
# Tests stay out of the user's own cache. A build that takes its kernels from another shares that
# one's cache too: a key covers all that NVRTC gets, and sanitizers change none of it.
nvrtc_environment.set('WEIR_CACHE_DIR', meson.project_build_root() / get_option('kernels_from') / 'kernel_cache')
test_arguments = ['-ffp-contract=off']

# The checking driver fills the library's private table, so these tests link its objects.
checking_rig = declare_dependency(
  link_whole: static_library(
    'checking_rig',
    support_sources,
    'rig/checking.c',
    'rig/checking_memory.c',
    'rig/checking_streams.c',
    kernel_objects,
    objects: [libweir.extract_objects(algorithm_sources), libweir_memory.extract_objects(memory_sources)],
    dependencies: test_dependencies,
  ),
  link_args: [
    '-fno-lto',
    '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free',
  ],
  dependencies: [test_dependencies, cuda_runtime],
)

gpu_rig = declare_dependency(
  link_with: static_library(
    'gpu_rig',
    support_sources,
    'rig/gpu.c',
    custom_target(
      input: '../kernels/testing/probes.cu',
      output: 'probes.o',
      depfile: 'probes.d',
      command: nvcc_compile,
    ),
    dependencies: [test_dependencies, cuda_headers],
  ),
  dependencies: [test_dependencies, cuda_runtime, weir],
)

on_both = [
  'capture',
  'conformance',
  'containers',
  'ipc',
  'libraries',
  'lifetime',
  'logging',
  'memory',
  'ordering',
  'random',
  'regions',
  'shapes',
  'soak',
]
foreach name : on_both + ['costs', 'epochs', 'exporter_ends', 'failures', 'heap', 'lookups', 'machines', 'threads']
  source = 'test_' + name + '.c'
  test(
    name,
    executable(name, source, c_args: test_arguments, dependencies: checking_rig),
    suite: 'checking',
    timeout: 300,
  )
  if name in on_both
    test(
      name,
      executable(name + '_gpu', source, c_args: test_arguments, dependencies: gpu_rig),
      env: nvrtc_environment,
      suite: 'gpu',
      is_parallel: false,
      timeout: 300,
    )
  endif
endforeach

# Stands in for a test that cannot be built, since a package is missing.
skipped = ['-c', 'import sys; print("not installed:", sys.argv[1]); sys.exit(77)']

gpu_faults = executable('gpu_faults', 'gpu_faults.c', dependencies: gpu_rig)
logged_program = executable('logged_program', 'logged_program.c', dependencies: weir)

sanitizers = get_option('b_sanitize')
program_environment = nvrtc_environment
program_environment.set('PYTHONDONTWRITEBYTECODE', '1')
program_environment.prepend('PYTHONPATH', meson.current_source_dir())
program_environment.set('NVCC', nvcc.full_path())
program_environment.set('SANITIZERS', sanitizers == 'none' ? '' : '-fsanitize=' + sanitizers)
program_environment.set('CUDA_LIBRARIES', cuda_libraries)
# The interpreter was built without sanitizers, so theirs must be loaded first.
foreach word, library : {'address': 'libasan.so', 'thread': 'libtsan.so'}
  if sanitizers.contains(word)
    found = run_command(cc.cmd_array(), '-print-file-name=' + library, check: true)
    program_environment.set('SANITIZER_LIBRARIES', found.stdout().strip() + ' libstdc++.so.6')
  endif
endforeach
if rmm.found()
  rmm_flags = rmm_headers + ['-isystem', cuda_include, '-Wl,--no-as-needed']
  foreach package, library : {'librmm': 'rmm', 'rapids_logger': 'rapids_logger'}
    folder = packages[package] / 'lib64'
    rmm_flags += ['-L' + folder, '-Wl,-rpath,' + folder, '-l' + library]
  endforeach
  rmm_flags += [cuda_libraries / 'libcudart_static.a']
  program_environment.set('RMM_FLAGS', '"@0@"'.format('" "'.join(rmm_flags)))
endif
# Tests in Python: the name, the script, its back ends, and its seconds.
scripts = []
foreach name, backends : {
  'command': ['host', 'cuda'],
  'examples': ['host', 'cuda'],
  'gpu_faults': ['cuda'],
  'headers': ['host'],
  'layout': ['host'],
  'log_ends': ['host'],
  'manual': ['host', 'cuda'],
}
  scripts += [[name, files('test_' + name + '.py'), backends, 300]]
endforeach

subdir('algorithms')
subdir('cpp')
subdir('python')
subdir('resources')
subdir('tools')

foreach script : scripts
  foreach backend : script[2]
    test(
      script[0],
      python,
      args: [script[1], meson.project_build_root(), backend],
      env: program_environment,
      depends: [examples, weir_command, gpu_faults, logged_program, python_package],
      suite: backend == 'cuda' ? 'gpu' : 'host',
      is_parallel: backend == 'host',
      timeout: script[3],
    )
  endforeach
endforeach
