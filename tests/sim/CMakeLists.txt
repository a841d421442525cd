# These tests hold device code. Sanitizers do not follow the simulator's stacks.
target_link_libraries(sim_test PRIVATE assay::cuda_sim)
target_compile_options(sim_test PRIVATE -fno-sanitize=all)
set_target_properties(sim_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
