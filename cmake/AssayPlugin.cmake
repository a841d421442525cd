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

# assay_add_cuda_plugin(NAME SOURCE...) builds NAME-sim.so, for --device cuda-sim, with the host
# compiler alone. If the project has enabled the CUDA language, it builds NAME.so too.
function(assay_add_cuda_plugin name)
  set(sim_sources "")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    if(source MATCHES "\\.cu$")
      # A file has one language in all targets of a folder, so the host compiler gets a stand-in.
      set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}-sim.sources")
      file(RELATIVE_PATH original "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
      string(REPLACE "../" "up/" stand_in "${original}")
      set(stand_in "${folder}/${stand_in}.cc")
      file(CONFIGURE OUTPUT "${stand_in}" @ONLY
           CONTENT "#include <cuda_runtime.h>\n#include \"@source@\"\n")
      set(source "${stand_in}")
    endif()
    list(APPEND sim_sources "${source}")
  endforeach()
  assay_add_plugin(${name}-sim ${sim_sources})
  target_link_libraries(${name}-sim PRIVATE assay::cuda_sim)
  # What the simulator lacks, such as an `extern __shared__` array, is then a link error.
  target_link_options(${name}-sim PRIVATE LINKER:--no-undefined)

  if(CMAKE_CUDA_COMPILER_LOADED)
    assay_add_plugin(${name} ${ARGN})
    target_compile_features(${name} PRIVATE cuda_std_17)
    target_compile_definitions(${name} PRIVATE ASSAY_CUDA_RUNTIME)
    target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  endif()
endfunction()
