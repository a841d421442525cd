assay_add_backend(fused cpu)
target_compile_options(assay_fused PRIVATE -fno-math-errno -ffp-contract=fast)
assay_precompile(assay_fused <assay/plugin.h>)
