# Tests of single resources and adaptors.
foreach name : ['adaptors', 'counting', 'guard', 'host_visible', 'stack_text', 'tracking']
  source = 'test_' + name + '.c'
  test(name, executable(name, source, dependencies: checking_rig), suite: 'checking', timeout: 300)
  if name != 'stack_text'
    test(
      name,
      executable(name + '_gpu', source, dependencies: gpu_rig),
      suite: 'gpu',
      is_parallel: false,
      timeout: 300,
    )
  endif
endforeach

test(
  'environment',
  executable('environment', 'test_environment.c', dependencies: gpu_rig),
  env: {'WEIR_BACKEND': 'host'},
  suite: 'host',
)
