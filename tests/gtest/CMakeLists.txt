add_executable(assay_suite suite_main.cc)
target_link_libraries(assay_suite PRIVATE assay::gtest)
set_target_properties(assay_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
assay_test_settings(assay_suite)

add_dependencies(gtest_test assay_suite test_plugin_unruly test_plugin_erratic)
