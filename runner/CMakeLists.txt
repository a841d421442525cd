find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
# Only Protobuf's own package knows of Abseil, which it needs from version 22. Debian 12 has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
# The name of utfcpp's CMake target differs between versions, and it has only headers.
find_path(ASSAY_UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(ASSAY_BOOST_INCLUDE boost/math/distributions/students_t.hpp REQUIRED)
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
add_custom_target(assay_messages DEPENDS ${proto_sources})

include(report/page/page.cmake)

# What code needs in order to include the runner's headers.
add_library(assay_runner_headers INTERFACE)
add_dependencies(assay_runner_headers assay_messages)
target_include_directories(assay_runner_headers INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(assay_runner_headers SYSTEM INTERFACE "${generated}")
target_link_libraries(assay_runner_headers INTERFACE assay::plugin protobuf::libprotobuf fmt::fmt)
# From fmt 12.2, core.h has fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(assay_runner_headers INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
# With BMI2, Abseil 20260526 includes an intrinsics header in a way that g++ refuses.
if(TARGET absl::base AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(assay_runner_headers INTERFACE -mno-bmi2)
endif()

# The hot folders hold what runs for each element of a tensor, or around each timed call. The other
# code runs a few times for each test, and is optimised less so that the first build is short.
file(GLOB_RECURSE hot CONFIGURE_DEPENDS base/*.cc device/*.cc worker/*.cc)
file(GLOB_RECURSE cold CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM cold ${hot})
foreach(part hot cold)
  list(FILTER ${part} EXCLUDE REGEX "/main\\.cc$")
  add_library(assay_${part} OBJECT ${${part}})
  set_target_properties(assay_${part} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        UNITY_BUILD ${ASSAY_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ${part})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(REPLACE "/" "_" folder "${folder}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  target_include_directories(assay_${part} SYSTEM PRIVATE "${ASSAY_UTFCPP_INCLUDE}"
                             "${ASSAY_XXHASH_INCLUDE}" "${ASSAY_BOOST_INCLUDE}")
  target_link_libraries(assay_${part} PRIVATE assay_runner_headers CLI11::CLI11
                        nlohmann_json::nlohmann_json Threads::Threads "${ASSAY_XXHASH_LIBRARY}"
                        ${CMAKE_DL_LIBS})
  # Inputs must be the same bits whether or not the CPU has FMA.
  target_compile_options(assay_${part} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                         -fno-semantic-interposition)
  assay_sanitize(assay_${part})
endforeach()
# Parsing these would take a third of the time of most files.
set(ASSAY_COMMON_HEADERS <algorithm> <filesystem> <fstream> <functional> <future> <map> <ranges>
    <set> <fmt/format.h> <fmt/ranges.h> <runner/proto/result.pb.h> <runner/proto/worker.pb.h>
    CACHE INTERNAL "")
assay_precompile(assay_hot ${ASSAY_COMMON_HEADERS})
target_precompile_headers(assay_cold REUSE_FROM assay_hot)
target_compile_options(assay_cold PRIVATE $<$<CONFIG:Release>:-O1>)
target_sources(assay_cold PRIVATE ${proto_sources})
set_source_files_properties(${proto_sources} PROPERTIES COMPILE_OPTIONS -w)

set_source_files_properties(base/install.cc PROPERTIES
                            COMPILE_DEFINITIONS "ASSAY_VERSION=\"${PROJECT_VERSION}\"")
# clang and g++ mangle the function behind fmt 9's format_to_n differently.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set_source_files_properties(worker/kernel/overrun.cc PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
endif()
# These loop over every element.
set(loops base/dtype.cc worker/accuracy/plain.cc worker/accuracy/recipes.cc
          worker/accuracy/suspects.cc)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -O3)
set_property(SOURCE worker/accuracy/plain.cc APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
set_source_files_properties(${loops} worker/kernel/overrun.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# Links the runner into lib/, where it finds the worker and the plugins beside it.
function(assay_add_runner_library target name)
  add_library(${target} SHARED)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  # The linker keeps the first copy of an inline function, so the hot objects come first.
  target_link_libraries(${target} PRIVATE assay_hot assay_cold PUBLIC assay_runner_headers)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  assay_sanitize(${target})
endfunction()

# The library behind both fronts and the workers.
assay_add_runner_library(assay_runner assay)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(assay_runner PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(assay_runner PROPERTIES LINK_DEPENDS "${exports}")

# The same objects with nothing hidden, for the project's own tests and tools. A process may hold
# only one of the two libraries, as Protobuf refuses a second copy of a message.
if(ASSAY_TESTS)
  assay_add_runner_library(assay_internal assay.internal)
endif()

add_executable(assay cli/main.cc)
add_executable(assay-worker worker/main.cc)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set_target_properties(assay-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay")
foreach(program assay assay-worker)
  target_link_libraries(${program} PRIVATE assay_runner)
  assay_sanitize(${program})
  add_dependencies(assay_for_cpu ${program})
endforeach()
add_executable(assay::assay ALIAS assay)

# Its GoogleTest calls are in the header, and are compiled with the user's own GoogleTest.
add_library(assay_gtest INTERFACE)
add_library(assay::gtest ALIAS assay_gtest)
target_link_libraries(assay_gtest INTERFACE assay::plugin GTest::gtest $<LINK_ONLY:assay_runner>)
add_dependencies(assay_gtest assay_product)
