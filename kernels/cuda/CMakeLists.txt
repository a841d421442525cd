file(GLOB sources CONFIGURE_DEPENDS *.cc *.cu)
assay_add_cuda_plugin(assay_cuda_kernels ${sources})

foreach(suffix "" -sim)
  set(target assay_cuda_kernels${suffix})
  if(TARGET ${target})
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
    set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda${suffix}
                          LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay/plugins")
    add_dependencies(assay_product ${target})
  endif()
endforeach()
