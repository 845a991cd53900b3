dry_gpu = declare_dependency(
  sources: 'dry_gpu.c',
  link_args: [
    '-Wl,--wrap=weir_job_run,--wrap=weir_kernel_launch,--wrap=weir_kernel_clear',
    '-Wl,--wrap=cudaDeviceGetAttribute,--wrap=cudaThreadExchangeStreamCaptureMode',
    '-Wl,--wrap=cudaLibraryLoadData,--wrap=cudaLibraryGetKernel,--wrap=cudaGetKernel',
    '-Wl,--wrap=cudaFuncGetAttributes',
  ],
  dependencies: checking_rig,
)

foreach name : ['calls', 'operators', 'types']
  checks = static_library(
    name + '_checks',
    'test_' + name + '.c',
    'trial.c',
    c_args: test_arguments,
    override_options: ['optimization=1'],
    dependencies: test_dependencies,
  )
  foreach suite, rig : {'checking': dry_gpu, 'gpu': gpu_rig}
    test(
      name,
      executable(name + (suite == 'gpu' ? '_gpu' : ''), link_whole: checks, dependencies: rig),
      env: nvrtc_environment,
      suite: suite,
      is_parallel: suite != 'gpu',
      timeout: 600,
    )
  endforeach
endforeach
