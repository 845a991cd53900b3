examples = []
foreach name : ['device_ptr', 'global_vectors', 'logged_pool']
  examples += executable(name, name + '.c', dependencies: weir)
endforeach
