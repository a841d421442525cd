# For tools/runner-benchmark.
add_executable(runner_rates EXCLUDE_FROM_ALL rates.cc)
target_link_libraries(runner_rates PRIVATE assay_internal)
set_target_properties(runner_rates PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tools")
add_dependencies(runner_rates assay_product)
