thrust_test = custom_target(
  input: 'test_thrust.cu',
  output: 'thrust.o',
  depfile: 'thrust.d',
  command: nvcc_compile,
)
cpp_tests = {
  'overloads': executable(
    'overloads_gpu',
    'test_overloads.cpp',
    cpp_args: test_arguments,
    dependencies: [weir, cuda_runtime],
  ),
  'thrust': executable('thrust_gpu', thrust_test, link_language: 'cpp', dependencies: [weir, cuda_runtime]),
}
cpp_environment = nvrtc_environment
if rmm.found()
  cpp_environment.append('LD_LIBRARY_PATH', packages['rapids_logger'] / 'lib64')
  cpp_tests += {
    'rmm': executable(
      'rmm_gpu',
      'test_rmm.cpp',
      # CCCL's headers have fences, which ThreadSanitizer does not model.
      cpp_args: cxx.get_supported_arguments('-Wno-tsan'),
      dependencies: [weir, rmm],
    ),
  }
else
  test('rmm', python, args: skipped + 'librmm', suite: 'gpu')
endif
foreach name, program : cpp_tests
  test(name, program, env: cpp_environment, suite: 'gpu', is_parallel: false)
endforeach
