# Makes the build folder a CMake package, and installs it. Programs find their parts relative to
# themselves, so the layout is fixed, and nothing is rewritten on the way.
include(CMakePackageConfigHelpers)

set(package "${PROJECT_BINARY_DIR}/lib/cmake/assay")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
foreach(module AssayPlugin AssayTests AssayDiscoverTests)
  configure_file(cmake/${module}.cmake "${package}/${module}.cmake" COPYONLY)
endforeach()

set(boost_context "${ASSAY_BOOST_CONTEXT}")
if(boost_context MATCHES "\\.a$")
  configure_file("${boost_context}" lib/assay/libboost_context.a COPYONLY)
  set(boost_context "\${prefix}/lib/assay/libboost_context.a")
endif()
configure_file(cmake/assayConfig.cmake.in "${package}/assayConfig.cmake" @ONLY)
write_basic_package_version_file("${package}/assayConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)

if(NOT ASSAY_INSTALL)
  return()
endif()

if(POLICY CMP0177)
  cmake_policy(SET CMP0177 NEW)
endif()

# A wheel's data goes to the environment's own prefix, where PATH and find_package look.
set(root .)
if(SKBUILD)
  set(root "${SKBUILD_DATA_DIR}")
endif()
install(PROGRAMS $<TARGET_FILE:assay> DESTINATION "${root}/bin")
install(FILES $<TARGET_FILE:assay_runner> $<TARGET_FILE:assay_cuda_sim> DESTINATION "${root}/lib")
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay" "${PROJECT_BINARY_DIR}/lib/cmake"
        DESTINATION "${root}/lib" USE_SOURCE_PERMISSIONS)
get_property(plugins GLOBAL PROPERTY ASSAY_SHIPPED_PLUGINS)
install(CODE "set(plugins [[${plugins}]])
              set(folder [[${PROJECT_BINARY_DIR}]])")
install(CODE [[
  foreach(plugin IN LISTS plugins)
    if(NOT EXISTS "${plugin}")
      message(WARNING "${plugin} has not been built, and is left out. To have it, run "
                      "`cmake --build ${folder} --target assay_product` and install again.")
    endif()
  endforeach()]])
install(DIRECTORY include/assay DESTINATION "${root}/include")

file(GLOB_RECURSE links RELATIVE "${PROJECT_BINARY_DIR}" "${PROJECT_BINARY_DIR}/share/assay/*")
foreach(link IN LISTS links)
  file(REAL_PATH "${PROJECT_BINARY_DIR}/${link}" original)
  if(IS_DIRECTORY "${original}")
    install(DIRECTORY "${original}/" DESTINATION "${root}/${link}" USE_SOURCE_PERMISSIONS
            PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)
  endif()
endforeach()

if(ASSAY_BUNDLE_LIBRARIES)
  set_property(TARGET assay_runner APPEND PROPERTY BUILD_RPATH "$ORIGIN/assay/runtime")
  set_property(TARGET assay APPEND PROPERTY BUILD_RPATH "$ORIGIN/../lib/assay/runtime")
  set_property(TARGET assay-worker APPEND PROPERTY BUILD_RPATH "$ORIGIN/runtime")
  # Unlike a RUNPATH, an RPATH also serves the libraries that those libraries need.
  foreach(target assay_runner assay assay-worker)
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
  install(CODE "set(library [[$<TARGET_FILE:assay_runner>]])
                set(folder [[${root}/lib/assay/runtime]])")
  install(SCRIPT cmake/AssayBundleLibraries.cmake)
endif()
