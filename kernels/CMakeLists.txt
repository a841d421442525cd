# Each folder with a CMakeLists.txt is a backend, and decides for itself whether it can be built.
file(GLOB backends CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(backend IN LISTS backends)
  cmake_path(GET backend PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
