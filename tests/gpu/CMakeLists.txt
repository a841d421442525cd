assay_add_cuda_plugin(cuda_faults faults.cu)
foreach(target cuda_faults cuda_faults-sim)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
    add_dependencies(gpu_test ${target})
  endif()
endforeach()
add_dependencies(gpu_test assay_product rms_norm_cuda-sim)

if(CMAKE_CUDA_COMPILER_LOADED)
  assay_add_test_plugin(plain_loop plain_loop.cu)
  add_dependencies(gpu_test test_plugin_plain_loop)
endif()

add_test(NAME Catalogue.CudaSim COMMAND assay --accuracy --device cuda-sim)
set_tests_properties(Catalogue.CudaSim PROPERTIES LABELS catalogue PROCESSORS 2 TIMEOUT 900)
