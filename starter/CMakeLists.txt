cmake_minimum_required(VERSION 3.22)
project(acme LANGUAGES CXX)

# Times of an unoptimised build mean nothing.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(assay REQUIRED)

# Builds acme.so. For a .cu file, call assay_add_cuda_plugin.
assay_add_plugin(acme kernel.cc)

# Lets ctest run assay too. With --strict, whatever stays unchecked fails.
enable_testing()
assay_add_tests(acme ARGS --strict PERFORMANCE)
