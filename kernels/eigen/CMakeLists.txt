assay_add_backend(eigen cpu)
target_link_libraries(assay_eigen PRIVATE Eigen3::Eigen)
# Without CPUID, Eigen blocks its products for fixed cache sizes, and sums in one order everywhere.
target_compile_definitions(assay_eigen PRIVATE EIGEN_NO_CPUID EIGEN_DONT_PARALLELIZE)
set_source_files_properties(stage.cc TARGET_DIRECTORY assay_eigen PROPERTIES COMPILE_OPTIONS -O3
                            SKIP_PRECOMPILE_HEADERS ON)
assay_precompile(assay_eigen <Eigen/Core> <assay/plugin.h>)
