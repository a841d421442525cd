file(GLOB sources CONFIGURE_DEPENDS *.cc *.cu)
assay_add_cuda_plugin(assay_cuda_kernels ${sources})

assay_ship_plugin(assay_cuda_kernels-sim cuda-sim cuda-sim)
if(TARGET assay_cuda_kernels)
  assay_ship_plugin(assay_cuda_kernels cuda cuda)
endif()
