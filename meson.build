project(
  'weir',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  license_files: 'LICENSE',
  meson_version: '>=1.4',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=3'],
)

fs = import('fs')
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

soversion = meson.project_version().split('.')[0]

# In a wheel, the library and the command stand in the package's own folder.
wheel = get_option('wheel')
python = import('python').find_installation(wheel ? '' : 'python3', pure: false)
package_folder = python.get_install_dir() / 'weir'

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
  soversion: soversion,
  install: true,
  kwargs: wheel ? {'install_dir': package_folder} : {'version': meson.project_version()},
)
weir = declare_dependency(
  link_with: libweir,
  include_directories: public_includes,
  dependencies: threads,
)
meson.override_dependency('weir', weir)
subdir('packaging')

# A parent project wants the library alone.
if meson.is_subproject()
  subdir_done()
endif
subdir('tools')
cmocka = dependency('cmocka', required: get_option('tests'))
if wheel or python.dependency(required: get_option('tests')).found()
  subdir('python/weir')
endif
if not wheel
  subdir('examples')
endif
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
