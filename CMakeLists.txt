cmake_minimum_required(VERSION 3.22)
project(assay VERSION 0.1.0 LANGUAGES CXX)

option(ASSAY_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(ASSAY_INSTALL "Give `cmake --install` its rules" ${PROJECT_IS_TOP_LEVEL})
option(ASSAY_BUNDLE_LIBRARIES "Install copies of the shared libraries that the runner needs" OFF)
option(ASSAY_WERROR "Make warnings errors" OFF)
option(ASSAY_UNITY "Compile the files of a folder together, which halves a full build" ON)
option(ASSAY_CUDA "Build the CUDA parts if there is a CUDA toolkit" ON)
option(ASSAY_ONEDNN "Build the onednn kernels if oneDNN is installed" ON)
set(ASSAY_SANITIZE "" CACHE STRING "Sanitizers for the runner and its tests, as for -fsanitize")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(AssayBuild)
include(AssayCuda)
include(AssayPlugin)
include(AssayTests)

# A conda environment's compiler needs that environment's headers, and CMake tries /usr first.
if(DEFINED ENV{CONDA_PREFIX})
  string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}/" position)
  if(position EQUAL 0)
    list(APPEND CMAKE_PREFIX_PATH "$ENV{CONDA_PREFIX}")
  endif()
endif()

find_package(Threads REQUIRED)
# Asking for 3.4 would rule out Eigen 5.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Expected Eigen 3.4 or later, found ${Eigen3_VERSION} in ${Eigen3_DIR}")
endif()
if(ASSAY_TESTS)
  find_package(GTest REQUIRED)
else()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _assay_find_gtest GLOBAL)
endif()

add_library(assay_plugin INTERFACE)
add_library(assay::plugin ALIAS assay_plugin)
target_include_directories(assay_plugin INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_features(assay_plugin INTERFACE cxx_std_17)

# The build folder has the layout of an installation, with the data linked in.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/assay")
foreach(data goldens models skiplists starter python)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${data}" "${PROJECT_BINARY_DIR}/share/assay/${data}"
       SYMBOLIC)
endforeach()

# Everything that a run needs.
add_custom_target(assay_product ALL)

add_subdirectory(runner)
add_subdirectory(reference)
add_subdirectory(sim)
add_subdirectory(kernels)
if(ASSAY_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(tools/runner)
endif()
include(AssayInstall)
