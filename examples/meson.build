examples = []
foreach name : ['device_ptr', 'global_vectors', 'group_by', 'logged_pool', 'two_processes']
  examples += executable(name, name + '.c', dependencies: weir)
endforeach
examples += executable(
  'conjugate_gradient',
  'conjugate_gradient.c',
  dependencies: [weir, cuda_runtime],
)
