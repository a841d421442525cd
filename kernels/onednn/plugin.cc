#include "kernels/onednn/backend.h"

ASSAY_PLUGIN(registry) {
  assay::onednn::AddActivations(registry);
  assay::onednn::AddArithmetic(registry);
  assay::onednn::AddConvs(registry);
  assay::onednn::AddMatMuls(registry);
  assay::onednn::AddNorms(registry);
  assay::onednn::AddPools(registry);
  assay::onednn::AddReductions(registry);
  assay::onednn::AddSoftmaxes(registry);
}
