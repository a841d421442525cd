if(NOT ASSAY_ONEDNN)
  return()
endif()

# Debian's dnnl-config.cmake stops the whole configuration where OpenCL's headers are missing.
find_path(ASSAY_ONEDNN_INCLUDE oneapi/dnnl/dnnl.hpp)
find_library(ASSAY_ONEDNN_LIBRARY dnnl)
find_package(OpenMP QUIET COMPONENTS CXX)
set(version 0)
if(ASSAY_ONEDNN_INCLUDE AND ASSAY_ONEDNN_LIBRARY)
  file(STRINGS "${ASSAY_ONEDNN_INCLUDE}/oneapi/dnnl/dnnl_version.h" lines
       REGEX "define DNNL_VERSION_M")
  string(REGEX MATCHALL "[0-9]+" parts "${lines}")
  list(JOIN parts . version)
endif()
if(version VERSION_LESS 2.6 OR NOT OpenMP_CXX_FOUND)
  message(STATUS "Leaving out the onednn kernels: they need OpenMP and oneDNN 2.6 or later")
  return()
endif()

assay_add_backend(onednn cpu)
target_include_directories(assay_onednn SYSTEM PRIVATE "${ASSAY_ONEDNN_INCLUDE}")
target_link_libraries(assay_onednn PRIVATE "${ASSAY_ONEDNN_LIBRARY}" OpenMP::OpenMP_CXX)
# The work is all in the library.
target_compile_options(assay_onednn PRIVATE -O1)
set_target_properties(assay_onednn PROPERTIES UNITY_BUILD ${ASSAY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
