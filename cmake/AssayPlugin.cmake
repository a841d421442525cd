# assay_add_plugin(NAME SOURCE...) builds NAME.so.
function(assay_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE assay::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                        CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)
  # Without these, an unrelated edit moves loops across cache lines and changes their speed.
  target_compile_options(${name} PRIVATE
                         "$<$<COMPILE_LANGUAGE:CXX>:-falign-functions=64;-falign-loops=64>")
  # Line numbers, for the backtrace of a crash. In version 5 of the format, binutils 2.40 takes a
  # header for the file that includes it. The flags come first, so that they lower no -g.
  set(lines -gdwarf-4)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(NOT " ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}" MATCHES " -g([1-3 ]|gdb|dwarf|$)")
    list(APPEND lines "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1>")
  endif()
  target_compile_options(${name} BEFORE PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${lines}>")
endfunction()

# Builds these files into `target` for the simulator of a GPU of compute capability `arch`.
function(_assay_simulate target arch)
  get_target_property(step assay::cuda_sim ASSAY_BUILD_STEP)
  get_target_property(headers assay::cuda_sim INTERFACE_INCLUDE_DIRECTORIES)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    if(source MATCHES "\\.cu$")
      # A file has one language in all targets of a folder, so the host compiler gets a stand-in.
      file(RELATIVE_PATH original "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
      string(REPLACE "../" "up/" stand_in "${original}")
      set(stand_in "${CMAKE_CURRENT_BINARY_DIR}/${target}.sources/${stand_in}.cc")
      file(CONFIGURE OUTPUT "${stand_in}" @ONLY
           CONTENT "#include <cuda_runtime.h>\n#include \"@source@\"\n")
      set_source_files_properties("${stand_in}" PROPERTIES OBJECT_DEPENDS "${step}"
                                  SKIP_UNITY_BUILD_INCLUSION ON)
      set(source "${stand_in}")
    endif()
    target_sources(${target} PRIVATE "${source}")
  endforeach()
  get_property(launcher TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER)
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
               "${step}" "${CMAKE_CXX_COMPILER_ID}" "${headers}" ${launcher})
  set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON CXX_SCAN_FOR_MODULES OFF)
  if(TARGET assay-simcc)
    add_dependencies(${target} assay-simcc)
  endif()
  target_compile_definitions(${target} PRIVATE ASSAY_SIM_ARCH=${arch})
  target_link_libraries(${target} PRIVATE assay::cuda_sim)
  # A file's main(), and whatever else no kernel reaches, need not link.
  target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--no-undefined)
endfunction()

# assay_add_cuda_plugin(NAME [ARCH N] SOURCE...) builds NAME-sim.so, for --device cuda-sim, with the
# host compiler alone. If the project has enabled the CUDA language, it builds NAME.so too. ARCH is
# the compute capability of the simulated GPU: by default the variable ASSAY_SIM_ARCH, or else 90.
function(assay_add_cuda_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ARCH "")
  set(arch ${arg_ARCH} ${ASSAY_SIM_ARCH} 90)
  list(GET arch 0 arch)
  if(arg_KEYWORDS_MISSING_VALUES OR NOT arch MATCHES "^(sm_?)?([5-9]|1[0-9])\\.?([0-9])[af]?$")
    message(FATAL_ERROR "assay_add_cuda_plugin(${name}): expected ARCH to be a compute capability "
                        "such as 80 or 90, found `${arg_ARCH}`, and ASSAY_SIM_ARCH is "
                        "`${ASSAY_SIM_ARCH}`")
  endif()
  set(arch ${CMAKE_MATCH_2}${CMAKE_MATCH_3})
  assay_add_plugin(${name}-sim)
  _assay_simulate(${name}-sim ${arch} ${arg_UNPARSED_ARGUMENTS})

  if(CMAKE_CUDA_COMPILER_LOADED)
    assay_add_plugin(${name} ${arg_UNPARSED_ARGUMENTS})
    target_compile_features(${name} PRIVATE cuda_std_17)
    target_compile_definitions(${name} PRIVATE ASSAY_CUDA_RUNTIME)
    # Line numbers for compute-sanitizer, cuda-gdb and ncu. The code stays the same.
    target_compile_options(${name} PRIVATE
                           "$<$<AND:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,$<NOT:$<CONFIG:Debug>>>:-lineinfo;-Xcompiler=-gdwarf-4;-Xcompiler=-g1>")
    target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  endif()
endfunction()
