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
  'py.typed',
)
python_package = [
  python.extension_module(
    '_native',
    '../native/cupy.c',
    '../native/module.c',
    '../native/pools.c',
    '../native/torch.cpp',
    include_directories: private_includes,
    dependencies: [weir, dependency('dl')],
    # A process that has imported weir has the algorithms too, for C code that links them.
    link_args: '-Wl,--no-as-needed,' + libweir.full_path(),
    override_options: ['cpp_std=c++17'],
    limited_api: '3.10',
    install: wheel,
    install_rpath: '$ORIGIN',
    subdir: 'weir',
  ),
]
foreach file : package_files
  python_package += fs.copyfile(file, install: wheel, install_dir: package_folder, install_tag: 'python-runtime')
endforeach
