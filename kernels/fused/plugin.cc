#include "kernels/fused/backend.h"

ASSAY_PLUGIN(registry) {
  assay::fused::AddActivations(registry);
  assay::fused::AddAttention(registry);
  assay::fused::AddNorms(registry);
  assay::fused::AddSoftmaxes(registry);
}
