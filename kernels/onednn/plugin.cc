#include <oneapi/dnnl/dnnl.h>

#include <cstdlib>

#include "kernels/onednn/backend.h"

ASSAY_PLUGIN(registry) {
  // oneDNN has other code for each instruction set, and these kernels' traits and skip list are
  // known to be true up to AVX2. The library's own variable lifts the limit.
  if (std::getenv("ONEDNN_MAX_CPU_ISA") == nullptr) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);

  assay::onednn::AddActivations(registry);
  assay::onednn::AddArithmetic(registry);
  assay::onednn::AddConvs(registry);
  assay::onednn::AddMatMuls(registry);
  assay::onednn::AddNorms(registry);
  assay::onednn::AddPools(registry);
  assay::onednn::AddReductions(registry);
  assay::onednn::AddSoftmaxes(registry);
}
