dry_gpu = declare_dependency(
  sources: 'dry_gpu.c',
  link_args: [
    '-Wl,--wrap=weir_job_run,--wrap=weir_kernel_launch,--wrap=weir_kernel_clear',
    '-Wl,--wrap=cudaDeviceGetAttribute,--wrap=cudaThreadExchangeStreamCaptureMode',
    '-Wl,--wrap=cudaLibraryLoadData,--wrap=cudaLibraryGetKernel,--wrap=cudaGetKernel',
    '-Wl,--wrap=cudaFuncGetAttributes,--wrap=cudaOccupancyMaxActiveBlocksPerMultiprocessor',
  ],
  dependencies: checking_rig,
)

test(
  'new_gpu',
  executable('new_gpu', 'test_new_gpu.c', dependencies: dry_gpu),
  env: nvrtc_environment,
  suite: 'checking',
)

foreach name, wrapped : {'cache': ['-Wl,--wrap=writev,--wrap=scandirat64'], 'compiler': [], 'scope': []}
  test(
    name,
    executable(name, 'test_' + name + '.c', link_args: wrapped, dependencies: dry_gpu),
    env: nvrtc_environment,
    suite: 'checking',
    timeout: 300,
  )
endforeach

foreach name : ['atomics', 'calls', 'declarations', 'halves', 'inputs', 'operators', 'texts', 'types', 'uneven']
  checks = static_library(
    name + '_checks',
    'test_' + name + '.c',
    'trial.c',
    name == 'declarations' ? 'other_file.c' : [],
    # The tables of texts hold C that is allowed, but that compilers warn about.
    c_args: test_arguments + (name == 'texts' ? ['-w'] : []),
    override_options: ['optimization=1'],
    dependencies: test_dependencies,
  )
  test(
    name,
    executable(name, link_whole: checks, dependencies: dry_gpu),
    env: nvrtc_environment,
    suite: 'checking',
    timeout: 600,
  )
  on_gpu = executable(name + '_gpu', link_whole: checks, dependencies: gpu_rig)
  foreach place : [''] + (name in ['operators', 'types', 'uneven'] ? ['crowded', 'green', 'pinned'] : [])
    place_environment = nvrtc_environment
    place_environment.set('WEIR_TEST_PLACE', place)
    test(
      (name + ' ' + place).strip(),
      on_gpu,
      args: name == 'types' and place != '' ? ['uint8', 'int32', 'float64'] : [],
      env: place_environment,
      suite: 'gpu',
      is_parallel: false,
      timeout: 600,
    )
  endforeach
endforeach
