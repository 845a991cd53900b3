# nvcc runs as a plain command, so the rest of the build needs only a C compiler's settings.
nvcc_from_pip = run_command(python, files('find_nvcc.py'), check: true).stdout().split('\n')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', nvcc_from_pip[0], version: '>=13.0')

nvcc_trial = run_command(nvcc, '-E', '-x', 'cu', '/dev/null', check: false)
if nvcc_trial.returncode() != 0
  error('nvcc refuses its host compiler. Use CUDA 13.5, or name an older g++ in NVCC_CCBIN.\n' + nvcc_trial.stderr())
endif

# nvcc knows where its toolkit is, whether that came as a system package or as Python wheels.
nvcc_plan = run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
cuda_root = nvcc_plan.split('#$ TOP=')[1].split('\n')[0].strip()
cuda_include = cuda_root / 'include'
cuda_libraries = cuda_root / (fs.is_dir(cuda_root / 'lib64') ? 'lib64' : 'lib')
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_include])
cuda_runtime = declare_dependency(
  dependencies: [
    cuda_headers,
    cc.find_library('cudart_static', dirs: cuda_libraries, static: true),
    cc.find_library('stdc++'),
    cc.find_library('m'),
    cc.find_library('rt'),
    dependency('dl'),
  ],
)

nvcc_command = [
  nvcc,
  # The newest standard that nvcc 13.0 knows. That toolkit's PTX runs on the oldest supported driver.
  '-std=c++20',
  '-O3',
  '-arch=' + get_option('gpu_arch'),
  '--threads=0',
  '--compress-mode=size',
  # A multiply and an add round as they do in a C loop on the host.
  '-fmad=false',
  '-Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-Wall,-Wextra',
  get_option('werror') ? ['-Werror=all-warnings', '-Xcompiler=-Werror'] : [],
  '-I' + meson.project_source_root(),
  '-I' + meson.project_source_root() / 'include',
]
nvcc_compile = nvcc_command + ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
if get_option('kernels_from') != ''
  nvcc_compile = [python, files('reuse.py'), get_option('kernels_from'), meson.project_build_root()]
  nvcc_compile += ['@OUTPUT@', '@DEPFILE@']
endif

generate = [python, files('generate.py')]
cuda_sources = [files('radix.cu')]
foreach module : run_command(generate, check: true).stdout().split()
  cuda_sources += custom_target(output: module + '.cu', command: [generate, module, '@OUTPUT@'])
endforeach

kernel_objects = []
foreach source : cuda_sources
  kernel_objects += custom_target(
    input: source,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: nvcc_compile,
  )
endforeach

kernel_sources = files(
  'cache.c',
  'cache_folder.c',
  'catalog.c',
  'check.c',
  'compile.c',
  'digest.c',
  'headers.c',
  'launch.c',
  'may_write.c',
  'messages.c',
  'scope.c',
  'source.c',
  'tokens.c',
  'translate.c',
)
kernel_sources += custom_target(output: 'index.c', command: [generate, 'index', '@OUTPUT@'])
