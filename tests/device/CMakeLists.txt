# With this folder on LD_LIBRARY_PATH, the runner finds a scripted GPU.
set(folder "${PROJECT_BINARY_DIR}/tests/scripted")
add_library(scripted_driver SHARED scripted/driver.cc scripted/gpu.cc)
set_target_properties(scripted_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${folder}")
# Workers load it beside libassay.so, so it can use only the runner's headers.
target_link_libraries(scripted_driver PRIVATE assay_runner_headers)
target_link_options(scripted_driver PRIVATE LINKER:--no-undefined)
target_compile_options(scripted_driver PRIVATE -O0 -Wno-missing-field-initializers)
file(MAKE_DIRECTORY "${folder}")
file(CREATE_LINK libcuda.so.1 "${folder}/libnvidia-ml.so.1" SYMBOLIC)

assay_add_test_plugin(scripted scripted/kernels.cc)
target_link_libraries(test_plugin_scripted PRIVATE scripted_driver)
add_dependencies(device_test assay_product test_plugin_scripted)
