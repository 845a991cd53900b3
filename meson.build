project(
  'weir',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  license_files: 'LICENSE',
  meson_version: '>=1.4',
  # c2x lets an old GCC get as far as the error below.
  default_options: ['c_std=c23,c2x', 'cpp_std=c++23', 'buildtype=release', 'warning_level=3'],
)

fs = import('fs')
cc = meson.get_compiler('c')
if cc.get_id() == 'gcc' and cc.version().version_compare('<16')
  error('weir needs GCC 16, and the C compiler is GCC @0@. Name a newer one in CC and CXX.'.format(cc.version()))
endif
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wstrict-prototypes',
  language: 'c',
)

public_includes = include_directories('include')
private_includes = include_directories('.', 'include')
threads = dependency('threads')

soversion = meson.project_version().split('.')[0]

# A wheel has the memory library and the command, in the package's own folder. It needs no nvcc.
wheel = get_option('wheel')
python = import('python').find_installation(wheel ? '' : 'python3', pure: false)
package_folder = python.get_install_dir() / 'weir'

if wheel
  found = run_command(python, files('packaging/find_cuda_headers.py'), check: true)
  cuda_headers = declare_dependency(compile_args: ['-isystem', found.stdout().strip()])
else
  subdir('kernels')
  subdir('policies')
  algorithm_sources = policy_sources + kernel_sources
endif
subdir('src')
subdir('resources')

# Link-time optimization makes the fast path one function, from the entry point to the heap.
# The objects keep machine code too, for the tests that link them.
lto = get_option('optimization') in ['2', '3'] ? ['-flto=auto', '-ffat-lto-objects', '-fno-semantic-interposition'] : []
lto = cc.has_multi_arguments(lto + ['-Werror']) ? lto : []

memory_sources = src_sources + resource_sources
library_options = {
  'include_directories': private_includes,
  'gnu_symbol_visibility': 'hidden',
}
version_arguments = ['-DWEIR_VERSION="@0@"'.format(meson.project_version())]
memory_dependencies = [cuda_headers, threads, dependency('dl')]

# The memory library needs no CUDA runtime, and the algorithms' library stands on it.
if get_option('default_library') != 'shared'
  memory_objects = static_library(
    'memory_objects',
    memory_sources,
    c_args: version_arguments,
    dependencies: memory_dependencies,
    kwargs: library_options,
  )
  # As one object, so that a program gets the part that makes the default resource, which
  # nothing calls by name.
  memory_object = custom_target(
    input: memory_objects.extract_all_objects(recursive: false),
    output: 'memory.o',
    command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '@INPUT@'],
  )
  libweir_memory = static_library(
    'weir-memory',
    memory_object,
    dependencies: memory_dependencies,
    install: true,
  )
  libweir = static_library(
    'weir',
    algorithm_sources + kernel_objects + memory_object,
    dependencies: [cuda_runtime, threads],
    install: true,
    kwargs: library_options,
  )
  libraries = [libweir]
endif
if get_option('default_library') != 'static'
  # Both have exit and fork handlers, so they must stay loaded.
  shared_arguments = lto + ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete', '-Wl,-Bsymbolic']
  shared_options = library_options + {
    'c_args': version_arguments + lto,
    'link_args': shared_arguments,
    'install': true,
    'install_dir': wheel ? package_folder : get_option('libdir'),
  }
  libweir_memory = shared_library(
    'weir-memory',
    memory_sources,
    dependencies: memory_dependencies,
    soversion: soversion,
    kwargs: shared_options,
  )
endif
weir_memory = declare_dependency(
  link_with: libweir_memory,
  include_directories: public_includes,
  dependencies: threads,
)
if wheel
  subdir('tools')
  subdir('python/weir')
  subdir_done()
endif
if get_option('default_library') != 'static'
  # It is libweir.so.0 alone. libweir.so is a linker script, which gives -lweir both libraries.
  libweir = shared_library(
    'weir',
    algorithm_sources + kernel_objects,
    name_suffix: 'so.' + soversion,
    link_with: libweir_memory,
    dependencies: [cuda_runtime, threads],
    install_rpath: '$ORIGIN',
    install_tag: 'runtime',
    kwargs: shared_options,
  )
  configure_file(
    input: 'packaging/libweir.so.in',
    output: 'libweir.so',
    configuration: {'SOVERSION': soversion},
    install_dir: get_option('libdir'),
    install_tag: 'devel',
  )
  libraries = [libweir, libweir_memory]
endif
weir = declare_dependency(
  link_with: libraries,
  include_directories: public_includes,
  dependencies: threads,
)
meson.override_dependency('weir-memory', weir_memory)
meson.override_dependency('weir', weir)
subdir('packaging')

# A parent project wants the library alone.
if meson.is_subproject()
  subdir_done()
endif
subdir('tools')
cmocka = dependency('cmocka', required: get_option('tests'))
if python.dependency(required: get_option('tests')).found()
  subdir('python/weir')
endif
subdir('examples')
builds_tests = cmocka.found() and is_variable('python_package')
if builds_tests or get_option('benchmarks')
  subdir('benchmarks/peers')
endif
if builds_tests
  subdir('tests')
endif
if get_option('benchmarks')
  subdir('benchmarks')
endif
