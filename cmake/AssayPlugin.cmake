# assay_add_plugin(NAME SOURCE...) builds NAME.so.
function(assay_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE assay::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                        CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)
  # Without these, an unrelated edit moves loops across cache lines and changes their speed.
  target_compile_options(${name} PRIVATE
                         "$<$<COMPILE_LANGUAGE:CXX>:-falign-functions=64;-falign-loops=64>")
endfunction()
