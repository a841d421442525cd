# Compiler settings and helpers for the project's own targets.

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

find_program(ASSAY_CCACHE ccache)
if(ASSAY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      "${ASSAY_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# One fixed instruction set, not -march=native, so that builds on most machines agree.
set(host_march "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT CMAKE_CROSSCOMPILING)
  file(STRINGS /proc/cpuinfo has_avx2 REGEX "^flags.* fma .* avx2 " LIMIT_COUNT 1)
  if(has_avx2)
    set(host_march x86-64-v3)
  endif()
endif()
set(ASSAY_MARCH "${host_march}" CACHE STRING "The instruction set, as for -march")

set(cxx_options -Wall -Wextra -Wshadow)
if(ASSAY_MARCH)
  list(APPEND cxx_options "-march=${ASSAY_MARCH}")
endif()
# Inside another project's debug build, references would crawl and any kernel would beat `eigen`.
if(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_BUILD_TYPE MATCHES "^(Debug|)$")
  list(APPEND cxx_options -O2 -DNDEBUG)
endif()
# g++ is a little faster if it collects no garbage below 512 MiB. The code that it makes is the same.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND cxx_options --param=ggc-min-heapsize=524288)
endif()
if(ASSAY_WERROR)
  list(APPEND cxx_options -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

# Applies ASSAY_SANITIZE. Plugins stay plain: their planted faults are for the runner to find.
function(assay_sanitize target)
  if(ASSAY_SANITIZE)
    # With them, g++ 12 warns wrongly inside <regex>.
    target_compile_options(${target} PRIVATE -g1 -O1 "-fsanitize=${ASSAY_SANITIZE}"
                           -fno-sanitize-recover=all
                           $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_options(${target} PRIVATE "-fsanitize=${ASSAY_SANITIZE}")
  endif()
endfunction()

# assay_precompile(TARGET HEADER...) parses these headers once for all of the target's files.
function(assay_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  # ccache needs this in order to see the precompiled header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()

# Makes `target` the built-in plugin NAME.so, which the runner loads by default.
function(assay_ship_plugin target name device)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay/plugins")
  add_dependencies(assay_for_${device} ${target})
  # Line numbers would slow the first build down.
  target_compile_options(${target} PRIVATE "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-g0>")
  set_property(GLOBAL APPEND PROPERTY ASSAY_SHIPPED_PLUGINS "$<TARGET_FILE:${target}>")
endfunction()

# Builds every source of kernels/<backend> into a built-in plugin for `device`.
function(assay_add_backend backend device)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/${backend}/*.cc"
       "${PROJECT_SOURCE_DIR}/kernels/${backend}/*.cu")
  assay_add_plugin(assay_${backend} ${sources})
  assay_ship_plugin(assay_${backend} ${backend} ${device})
endfunction()
