# While installing, copies the shared libraries that `library` needs to `folder`, under the names
# by which it asks for them. The C and C++ runtimes stay the machine's: its GPU driver and its users'
# plugins are built against them.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES "${library}" RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|z|dl|rt|pthread|stdc\\+\\+|gcc_s)\\.so")
cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
foreach(path IN LISTS needed)
  cmake_path(GET path FILENAME name)
  file(REAL_PATH "${path}" original)
  file(INSTALL DESTINATION "${folder}" TYPE FILE RENAME "${name}" FILES "${original}")
endforeach()
