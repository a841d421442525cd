# These tests hold device code, so they go through the simulator's build step.
file(GLOB sources CONFIGURE_DEPENDS *_test.cu)
add_executable(sim_test)
_assay_simulate(sim_test 80 ${sources})
target_compile_options(sim_test PRIVATE -O0)
set_target_properties(sim_test PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(sim_test PRIVATE assay_test_support GTest::gtest_main)
if(ASSAY_SANITIZE)
  target_link_options(sim_test PRIVATE "-fsanitize=${ASSAY_SANITIZE}")
endif()
gtest_discover_tests(sim_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS sim TIMEOUT 900)
