# Enables the CUDA language if ASSAY_CUDA is on and there is a toolkit. Without one, only the
# simulator's plugins are built.

if(ASSAY_CUDA)
  find_program(ASSAY_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  if(ASSAY_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} "${ASSAY_NVCC}")
  endif()
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT ASSAY_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA toolkit, or ASSAY_CUDA is off: CUDA kernels are built for cuda-sim only")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90")
  # This machine's own GPUs get machine code too, if the toolkit knows them.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE present ERROR_QUIET)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  string(REPLACE "." "" present "${present}")
  string(REGEX MATCHALL "[0-9]+" present "${present}")
  foreach(sm IN LISTS present)
    if(known MATCHES "sm_${sm}\n" AND NOT CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)${sm}(-|;|$)")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${sm}-real)
    endif()
  endforeach()
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CACHE STRING
        "Machine code for each, PTX unless -real")
  endif()
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")

set(cuda_options -Xcompiler=-Wall,-Wextra -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(ASSAY_WERROR)
  list(APPEND cuda_options --Werror=all-warnings)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
