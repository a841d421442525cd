# Each public header compiles alone, and twice over, as strict C++17.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
     "${PROJECT_SOURCE_DIR}/include/*.h")
set(sources "")
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT "${header}.cc" CONTENT "#include <@header@>\n#include <@header@>\n" @ONLY)
  list(APPEND sources "${CMAKE_CURRENT_BINARY_DIR}/${header}.cc")
endforeach()
add_library(assay_headers_alone OBJECT ${sources})
target_link_libraries(assay_headers_alone PRIVATE assay::plugin)
target_compile_options(assay_headers_alone PRIVATE -O0 -Wpedantic)
set_target_properties(assay_headers_alone PROPERTIES CXX_STANDARD 17)
add_dependencies(include_test assay_headers_alone)
