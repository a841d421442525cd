# Each example is a plugin, written against the public headers alone.
set(CMAKE_CXX_STANDARD 17)
file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  assay_add_plugin(example_${name} "${source}")
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()

assay_add_cuda_plugin(rms_norm_cuda rms_norm_cuda.cu)
