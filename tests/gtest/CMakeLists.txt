add_executable(assay_suite suite_main.cc)
target_link_libraries(assay_suite PRIVATE assay::gtest)
set_target_properties(assay_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
assay_test_settings(assay_suite)

target_link_libraries(gtest_test PRIVATE assay::gtest)
add_dependencies(gtest_test assay_suite test_plugin_unruly test_plugin_erratic)

# The built-in CPU kernels on the whole catalogue, against the committed goldens.
add_test(NAME Catalogue.Cpu COMMAND assay_suite --gtest_brief=1 --device cpu)
set_tests_properties(Catalogue.Cpu PROPERTIES LABELS catalogue PROCESSORS 2 TIMEOUT 900)
