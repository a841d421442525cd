assay_add_test_plugins(release_test)

# That builds `acme` with today's headers. These two are built with the release's.
file(ARCHIVE_EXTRACT INPUT "${CMAKE_CURRENT_SOURCE_DIR}/headers.tar.gz")
foreach(name acme_released acme_worse)
  assay_add_test_plugin(${name} plugins/acme.cc)
  target_include_directories(test_plugin_${name} BEFORE PRIVATE
                             "${CMAKE_CURRENT_BINARY_DIR}/include")
  target_compile_options(test_plugin_${name} PRIVATE -O1)
  add_dependencies(release_test test_plugin_${name})
endforeach()
target_compile_definitions(test_plugin_acme_worse PRIVATE ACME_WORSE)
