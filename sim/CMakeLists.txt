# The compiled part of cuda-sim. Each plugin links a copy of its own.
find_path(ASSAY_BOOST_INCLUDE boost/context/fiber.hpp REQUIRED)
find_library(ASSAY_BOOST_CONTEXT NAMES libboost_context.a boost_context REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(assay_cuda_sim STATIC ${sources})
add_library(assay::cuda_sim ALIAS assay_cuda_sim)
set_target_properties(assay_cuda_sim PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON EXPORT_NAME cuda_sim
                      ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_include_directories(assay_cuda_sim PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(assay_cuda_sim SYSTEM PRIVATE "${ASSAY_BOOST_INCLUDE}")
target_include_directories(assay_cuda_sim INTERFACE "${PROJECT_SOURCE_DIR}/include/assay/sim")
target_link_libraries(assay_cuda_sim PUBLIC assay::plugin PRIVATE "${ASSAY_BOOST_CONTEXT}"
                      ${CMAKE_DL_LIBS})
target_compile_definitions(assay_cuda_sim INTERFACE ASSAY_CUDA_SIM)
# Its built-in variables have a constant name and a writable one, and it defines what sanitizers do.
target_compile_options(assay_cuda_sim PRIVATE -fno-lto -fno-sanitize=all)

# The build step for a plugin's files.
file(GLOB sources CONFIGURE_DEPENDS compiler/*.cc)
add_executable(assay-simcc ${sources})
target_include_directories(assay-simcc PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(assay-simcc PRIVATE -O1)
set_target_properties(assay-simcc PROPERTIES UNITY_BUILD ${ASSAY_UNITY}
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay")
add_dependencies(assay_cuda_sim assay-simcc)
set_target_properties(assay_cuda_sim PROPERTIES
                      ASSAY_BUILD_STEP "${PROJECT_BINARY_DIR}/lib/assay/assay-simcc")

# A user's project links it from any build folder.
add_dependencies(assay_for_cpu assay_cuda_sim)
