install_subdir('../include/weir', install_dir: get_option('includedir'), install_tag: 'devel')
import('pkgconfig').generate(
  libweir,
  description: 'Stream-ordered GPU memory resources, and algorithms under an execution policy',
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
