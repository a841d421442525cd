# The built-in ops: a plugin like any other, which every worker loads first.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
assay_add_plugin(assay_reference ${sources})
target_include_directories(assay_reference PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(assay_reference PRIVATE Eigen3::Eigen Threads::Threads)
# Inputs must be the same bits with and without FMA. Only files that make none may use it.
target_compile_options(assay_reference PRIVATE -ffp-contract=off -fno-math-errno)
set_source_files_properties(attend.cc product.cc PROPERTIES
                            COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=fast")
set_source_files_properties(conv.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
target_compile_definitions(assay_reference PRIVATE EIGEN_NO_CPUID EIGEN_DONT_PARALLELIZE)
assay_precompile(assay_reference <assay/plugin.h>)
set_source_files_properties(attend.cc conv.cc product.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(assay_reference PROPERTIES OUTPUT_NAME reference
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay")
add_dependencies(assay_for_cpu assay_reference)
