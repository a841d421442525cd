# Each test_*.py file is one test. An interpreter cannot load a library that was built under a
# sanitizer.
if(ASSAY_SANITIZE)
  return()
endif()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name}
           COMMAND "${ASSAY_TEST_PYTHON}" -m pytest -q -rs -p no:cacheprovider "${file}")
  set_tests_properties(Python.${name} PROPERTIES LABELS python TIMEOUT 900
                       ENVIRONMENT "ASSAY_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
