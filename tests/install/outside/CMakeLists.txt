# A user's project, which takes assay from an installation, or with ASSAY_GIT from a git URL. The
# checks put the starter's files and a CUDA example beside it.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

if(ASSAY_GIT)
  include(FetchContent)
  FetchContent_Declare(assay GIT_REPOSITORY "${ASSAY_GIT}" GIT_TAG "${ASSAY_TAG}")
  FetchContent_MakeAvailable(assay)
else()
  find_package(assay 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)
enable_testing()

assay_add_plugin(acme kernel.cc)
assay_add_tests(acme PERFORMANCE --shape 64x512)
assay_add_tests(acme NAME misspelt ARGS --sead 1)

assay_add_cuda_plugin(rms rms_norm_cuda.cu)
assay_add_tests(rms ARGS --shape 5x256 PERFORMANCE)

add_executable(kernel_test kernel_test.cc)
target_link_libraries(kernel_test PRIVATE assay::gtest GTest::gtest_main)
add_test(NAME kernel_test COMMAND kernel_test)
