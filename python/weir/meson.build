# The package is whole in the build folder too, for the tests and the benchmarks.
add_languages('cpp', native: false)
package_files = files(
  '__init__.py',
  '__main__.py',
  '_cupy.py',
  '_native.pyi',
  '_numba.py',
  '_pool.py',
  '_sharing.py',
  '_torch.py',
  '_torch_recording.py',
  '_torch_reports.py',
  'py.typed',
)
python_package = [
  python.extension_module(
    '_native',
    '../native/accounts.c',
    '../native/cupy.c',
    '../native/cupy_objects.c',
    '../native/imports.c',
    '../native/module.c',
    '../native/pools.c',
    '../native/torch/allocator.cpp',
    '../native/torch/bindings.cpp',
    '../native/torch/books.cpp',
    '../native/torch/figures.cpp',
    '../native/torch/growth.cpp',
    '../native/torch/link.cpp',
    '../native/torch/private_pools.cpp',
    '../native/torch/reports.cpp',
    '../native/torch/sharing.cpp',
    '../native/torch/snapshot.cpp',
    '../native/torch/survey.cpp',
    include_directories: private_includes,
    dependencies: [weir_memory, dependency('dl')],
    # Link-time optimization joins each hook's small functions, across C and C++.
    c_args: lto,
    cpp_args: lto,
    link_args: lto,
    limited_api: '3.10',
    install: wheel,
    install_rpath: '$ORIGIN',
    subdir: 'weir',
  ),
]
foreach file : package_files
  python_package += fs.copyfile(file, install: wheel, install_dir: package_folder, install_tag: 'python-runtime')
endforeach
