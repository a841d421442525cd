assay_add_test_plugins(measure_timing_test)
target_link_libraries(test_plugin_paced PRIVATE scripted_driver ${CMAKE_DL_LIBS})

# Two builds of one library, and a plugin that names the new one by its absolute path.
foreach(build old new)
  add_library(gate_${build}_library SHARED linked/library.cc)
  target_compile_definitions(gate_${build}_library PRIVATE "BUILD=\"${build}\"")
  set_target_properties(gate_${build}_library PROPERTIES OUTPUT_NAME kernels
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${build}")
endforeach()
assay_add_test_plugin(linked linked/plugin.cc)
target_link_libraries(test_plugin_linked PRIVATE gate_new_library)
set_target_properties(test_plugin_linked PROPERTIES BUILD_RPATH_USE_ORIGIN OFF
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/new")
add_dependencies(measure_timing_test test_plugin_linked gate_old_library)

# tools/gate-benchmark builds these itself. The target is for the linter.
file(GLOB benchmark_sources "${PROJECT_SOURCE_DIR}/tools/gate/*.cc")
add_library(gate_benchmark_sources OBJECT EXCLUDE_FROM_ALL ${benchmark_sources})
target_link_libraries(gate_benchmark_sources PRIVATE assay::plugin)
target_include_directories(gate_benchmark_sources PRIVATE "${PROJECT_SOURCE_DIR}")
