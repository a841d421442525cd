if(ASSAY_INSTALL AND NOT ASSAY_SANITIZE)
  add_test(NAME Install.ServesAnOutsideProject
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh" "${PROJECT_BINARY_DIR}")
  set_tests_properties(Install.ServesAnOutsideProject PROPERTIES LABELS install TIMEOUT 900)
endif()

add_test(NAME Install.ExportsOnlyWhatTheFrontsCall
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(Install.ExportsOnlyWhatTheFrontsCall PROPERTIES LABELS install)
