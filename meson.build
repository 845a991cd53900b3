project(
  'weir',
  'c',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=3'],
)

cc = meson.get_compiler('c')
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

subdir('kernels')
subdir('src')
subdir('resources')
subdir('policies')

# Link-time optimization makes the fast path one function, from the entry point to the heap.
# The objects keep machine code too, so that any linker can use a static library.
lto = get_option('optimization') in ['2', '3'] ? ['-flto=auto', '-ffat-lto-objects'] : []
lto = cc.has_multi_arguments(lto + ['-Werror']) ? lto : []

library_sources = src_sources + resource_sources + policy_sources + kernel_sources
libweir = library(
  'weir',
  library_sources + kernel_objects,
  c_args: ['-DWEIR_VERSION="@0@"'.format(meson.project_version())] + lto,
  # The library has exit and fork handlers, so it must stay loaded.
  link_args: lto + ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  include_directories: private_includes,
  dependencies: [cuda_runtime, threads],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
weir = declare_dependency(
  link_with: libweir,
  include_directories: public_includes,
  dependencies: threads,
)
meson.override_dependency('weir', weir)
install_subdir('include/weir', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  libweir,
  description: 'Stream-ordered GPU memory resources, and algorithms under an execution policy',
)

subdir('tools')
subdir('examples')
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests')
endif
if get_option('benchmarks')
  subdir('benchmarks')
endif
