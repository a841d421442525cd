find_library(ASSAY_BLAS_LIBRARY NAMES cblas blas REQUIRED)
target_link_libraries(nvidia_test PRIVATE "${ASSAY_BLAS_LIBRARY}" ${CMAKE_DL_LIBS})

# These need NVIDIA's headers and libraries, but no GPU.
if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(nvidia_test PRIVATE with_toolkit/driver_test.cc
                 with_toolkit/architectures_test.cc)
  target_link_libraries(nvidia_test PRIVATE CUDA::toolkit)
  target_compile_definitions(nvidia_test PRIVATE "ASSAY_TOOLKIT_BIN=\"${CUDAToolkit_BIN_DIR}\""
                             "ASSAY_DRIVER_STUB=\"${CUDA_cuda_driver_LIBRARY}\"")
endif()
if(TARGET assay_cudnn)
  target_sources(nvidia_test PRIVATE with_toolkit/cudnn_test.cc
                 with_toolkit/gradient_plan_test.cc
                 "${PROJECT_SOURCE_DIR}/kernels/cudnn/gradient_plan.cc"
                 "${PROJECT_SOURCE_DIR}/kernels/cudnn/descriptors.cc"
                 "${PROJECT_SOURCE_DIR}/kernels/cudnn/library.cc")
  target_include_directories(nvidia_test SYSTEM PRIVATE "${ASSAY_CUDNN_INCLUDE}")
endif()
add_dependencies(nvidia_test assay_product scripted_driver)
