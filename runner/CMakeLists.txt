find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
# Only Protobuf's own package knows of Abseil, which it needs from version 22. Debian 12 has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
set(ASSAY_PROTOBUF_MAPS map_field_inl.h CACHE INTERNAL "")
if(TARGET absl::base)
  set(ASSAY_PROTOBUF_MAPS map_field.h CACHE INTERNAL "")
endif()
# The name of utfcpp's CMake target differs between versions, and it has only headers.
find_path(ASSAY_UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(ASSAY_XXHASH_INCLUDE xxhash.h REQUIRED)
find_library(ASSAY_XXHASH_LIBRARY xxhash REQUIRED)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
file(GLOB protos CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" proto/*.proto)
foreach(proto IN LISTS protos)
  string(REGEX REPLACE "proto$" "pb" stem "${generated}/${proto}")
  add_custom_command(OUTPUT "${stem}.cc" "${stem}.h"
    COMMAND protobuf::protoc --experimental_allow_proto3_optional "--cpp_out=${generated}" "${proto}"
    DEPENDS "${PROJECT_SOURCE_DIR}/${proto}" WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
  list(APPEND proto_sources "${stem}.cc")
endforeach()
include(onnx/schema.cmake)
set_source_files_properties(${proto_sources} PROPERTIES COMPILE_OPTIONS "-O1;-w")

include(report/page/page.cmake)

# The library behind both fronts and the worker.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(assay_runner SHARED ${sources} ${proto_sources})
set_target_properties(assay_runner PROPERTIES OUTPUT_NAME assay
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_include_directories(assay_runner PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_include_directories(assay_runner SYSTEM PUBLIC "$<BUILD_INTERFACE:${generated}>"
                           PRIVATE "${ASSAY_UTFCPP_INCLUDE}" "${ASSAY_XXHASH_INCLUDE}")
target_link_libraries(assay_runner PUBLIC assay::plugin protobuf::libprotobuf fmt::fmt
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json
                              Threads::Threads "${ASSAY_XXHASH_LIBRARY}" ${CMAKE_DL_LIBS})
# From fmt 12.2, core.h has fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(assay_runner PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
# With BMI2, Abseil 20260526 includes an intrinsics header in a way that g++ refuses.
if(TARGET absl::base AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(assay_runner PUBLIC -mno-bmi2)
endif()
# Inputs must be the same bits whether or not the CPU has FMA.
target_compile_options(assay_runner PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                       -fno-semantic-interposition)
target_link_options(assay_runner PRIVATE LINKER:-Bsymbolic-functions)
set_source_files_properties(base/install.cc PROPERTIES
                            COMPILE_DEFINITIONS "ASSAY_VERSION=\"${PROJECT_VERSION}\"")
# clang and g++ mangle the function behind fmt 9's format_to_n differently.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set_source_files_properties(worker/kernel/overrun.cc PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
endif()
# These loop over every element.
set(hot base/dtype.cc worker/accuracy/plain.cc worker/accuracy/recipes.cc
        worker/accuracy/suspects.cc)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O3)
set_property(SOURCE worker/accuracy/plain.cc APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
assay_precompile(assay_runner)
set_target_properties(assay_runner PROPERTIES UNITY_BUILD ${ASSAY_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  string(REPLACE "/" "_" folder "${folder}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(${proto_sources} ${hot} worker/kernel/overrun.cc
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
assay_sanitize(assay_runner)
add_dependencies(assay_product assay_runner)

add_executable(assay cli/main.cc)
add_executable(assay-worker worker/main.cc)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set_target_properties(assay-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay")
foreach(program assay assay-worker)
  target_link_libraries(${program} PRIVATE assay_runner)
  assay_sanitize(${program})
  add_dependencies(assay_product ${program})
endforeach()
add_executable(assay::assay ALIAS assay)

# Its GoogleTest calls are in the header, and are compiled with the user's own GoogleTest.
add_library(assay_gtest INTERFACE)
add_library(assay::gtest ALIAS assay_gtest)
target_link_libraries(assay_gtest INTERFACE assay::plugin GTest::gtest $<LINK_ONLY:assay_runner>)
add_dependencies(assay_gtest assay_product)
