# One test for each page. Pages build plugins against this build, which a sanitizer would spoil.
if(ASSAY_SANITIZE)
  return()
endif()
# A block finds the tests' Python, which has PyTorch, as `python3` and in ASSAY_PYTHON.
cmake_path(GET ASSAY_TEST_PYTHON PARENT_PATH python_folder)
set(environment "ASSAY_PYTHON=set:${ASSAY_TEST_PYTHON}" "PATH=path_list_prepend:${python_folder}"
    "ASSAY_DOCS_HAVE=string_append:,torch")
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md"
     "${PROJECT_SOURCE_DIR}/docs/guides/*.md" "${PROJECT_SOURCE_DIR}/CONTRIBUTING.md")
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  add_test(NAME Docs.${name}
           COMMAND "${ASSAY_TEST_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/run_page.py"
                   "${PROJECT_BINARY_DIR}" "${page}")
  set_tests_properties(Docs.${name} PROPERTIES LABELS docs TIMEOUT 900
                       ENVIRONMENT_MODIFICATION "${environment}")
endforeach()
add_test(NAME Docs.FaultsAreFound
         COMMAND "${ASSAY_TEST_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/faults_test.py"
                 "${PROJECT_BINARY_DIR}")
set_tests_properties(Docs.FaultsAreFound PROPERTIES LABELS docs TIMEOUT 900)
