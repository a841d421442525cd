# Each folder's *_test.cc files make one program. A folder with a CMakeLists.txt adds what else it
# needs, such as plugins.
include(GoogleTest)

function(assay_test_settings target)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ASSAY_UNITY})
  assay_sanitize(${target})
endfunction()

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(assay_test_support STATIC ${support})
target_link_libraries(assay_test_support PUBLIC assay_internal GTest::gmock GTest::gtest)
set_source_files_properties(support/paths.cc PROPERTIES COMPILE_DEFINITIONS
  "ASSAY_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";ASSAY_COMPILER=\"${CMAKE_CXX_COMPILER}\"")
assay_test_settings(assay_test_support)
assay_precompile(assay_test_support ${ASSAY_COMMON_HEADERS} <gmock/gmock.h>)

# Builds tests/plugins/NAME.so, which TestPlugin(NAME) finds.
function(assay_add_test_plugin name)
  assay_add_plugin(test_plugin_${name} ${ARGN})
  target_include_directories(test_plugin_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  set_target_properties(test_plugin_${name} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
endfunction()

# Builds each file of the current folder's plugins/ into a plugin that `test` uses.
function(assay_add_test_plugins test)
  file(GLOB plugins CONFIGURE_DEPENDS plugins/*.cc)
  foreach(source IN LISTS plugins)
    cmake_path(GET source STEM name)
    assay_add_test_plugin(${name} "${source}")
    target_compile_options(test_plugin_${name} PRIVATE -O1)
    add_dependencies(${test} test_plugin_${name})
  endforeach()
endfunction()

find_program(ASSAY_TEST_PYTHON python3 REQUIRED
             DOC "A Python with the packages of tests/python/requirements.txt")

# The tests in worker/accuracy/ make worker_accuracy_test, and have the label worker/accuracy.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cc)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
list(TRANSFORM tests REPLACE "/[^/]*$" "")
list(FILTER tests INCLUDE REGEX "^(base|device|measure|plan|policy|results|worker)/")
list(APPEND folders ${tests})
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*_test.cc")
  if(sources)
    string(REPLACE "/" "_" program "${folder}_test")
    add_executable(${program} ${sources})
    target_link_libraries(${program} PRIVATE assay_test_support GTest::gtest_main)
    assay_test_settings(${program})
    target_precompile_headers(${program} REUSE_FROM assay_test_support)
    add_dependencies(${program} assay_product)
    gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
      PROPERTIES LABELS ${folder} TIMEOUT 900)
  endif()
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
