install_subdir('../include/weir', install_dir: get_option('includedir'), install_tag: 'devel')
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'weir',
  description: 'Stream-ordered GPU memory resources, and algorithms under an execution policy',
  libraries: ['-L${libdir}', '-lweir'],
  libraries_private: [cuda_runtime, threads],
)
pkgconfig.generate(
  name: 'weir-memory',
  description: 'Stream-ordered GPU memory resources, with no CUDA runtime',
  libraries: ['-L${libdir}', '-lweir-memory'],
  libraries_private: [threads, dependency('dl')],
)
foreach name : ['weir-config.cmake', 'weir-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'SOVERSION': soversion,
      'CUDART': cuda_libraries / 'libcudart_static.a',
      'LIB_TO_INCLUDE': fs.relative_to(
        get_option('prefix') / get_option('includedir'),
        get_option('prefix') / get_option('libdir'),
      ),
    },
    install_dir: get_option('libdir') / 'cmake/weir',
    install_tag: 'devel',
  )
endforeach
