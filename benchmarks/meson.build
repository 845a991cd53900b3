maths = cc.find_library('m')
executable(
  'bench_allocators',
  'allocators.c',
  'loads.c',
  dependencies: [log_tools, weir, maths, cuda_runtime],
)
executable('bench_shapes', 'shapes.c', dependencies: [log_tools, weir, cuda_runtime])
executable('bench_room', 'room.c', dependencies: [log_tools, weir])
executable('bench_start', 'start.c', include_directories: private_includes, dependencies: weir)
executable('bench_ipc', 'ipc.c', include_directories: private_includes, dependencies: [weir, cuda_runtime])
shared_module('peer_weir', 'peers/weir.c', dependencies: [log_tools, weir])
shared_module(
  'peer_async',
  'peers/async.c',
  include_directories: private_includes,
  dependencies: cuda_runtime,
)

# run.py says where the other peers' libraries are.
if rmm.found()
  shared_module(
    'peer_rmm',
    'peers/rmm.cpp',
    include_directories: private_includes,
    dependencies: [rmm, weir],
  )
  compiled = {}
  foreach source : ['thrust', 'start', 'queries', 'cg', 'kmeans', 'calls']
    compiled += {
      source: custom_target(
        input: 'peers' / source + '.cu',
        output: source + '.o',
        depfile: source + '.d',
        command: nvcc_compile + rmm_headers + ['--expt-relaxed-constexpr', '--extended-lambda'],
      ),
    }
  endforeach
  racing = static_library(
    'racing',
    'turns.c',
    'race.c',
    'peers/setting.cpp',
    include_directories: private_includes,
    dependencies: rmm,
  )
  foreach name, sources : {
    'peer_start': compiled['start'],
    'bench_algorithms': compiled['thrust'],
    'bench_data': ['data/main.c', 'data/calls.c', 'data/generators.c', compiled['calls']],
    'bench_programs': [
      'whole/main.c',
      'whole/queries.c',
      'whole/cg.c',
      'whole/kmeans.c',
      compiled['queries'],
      compiled['cg'],
      compiled['kmeans'],
    ],
  }
    executable(
      name,
      sources,
      include_directories: private_includes,
      link_language: 'cpp',
      link_with: racing,
      dependencies: [rmm, weir],
    )
  endforeach
endif

if 'torch' in packages and fs.exists(packages['torch'] / 'lib/libc10_cuda.so')
  foreach name : ['torch', 'torch_loop']
    shared_module(
      'peer_' + name,
      'peers' / name + '.cpp',
      cpp_args: ['-isystem', packages['torch'] / 'include'],
      include_directories: private_includes,
      dependencies: [
        cuda_headers,
        cxx.find_library('c10_cuda', dirs: packages['torch'] / 'lib'),
        cxx.find_library('c10', dirs: packages['torch'] / 'lib'),
      ],
    )
  endforeach
endif
