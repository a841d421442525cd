# Two builds of one plugin. Each reads a variable of its own.
foreach(side new old)
  string(TOUPPER ${side} variable)
  assay_add_test_plugin(changing_${side} changing_plugin.cc)
  target_compile_definitions(test_plugin_changing_${side} PRIVATE "VARIABLE=\"${variable}\"")
  target_compile_options(test_plugin_changing_${side} PRIVATE -O1)
  add_dependencies(verdict_test test_plugin_changing_${side})
endforeach()
add_dependencies(verdict_test test_plugin_patterns test_plugin_moody)
