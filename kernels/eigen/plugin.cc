#include "kernels/eigen/backend.h"

ASSAY_PLUGIN(registry) {
  assay::eigen::AddActivations(registry);
  assay::eigen::AddArithmetic(registry);
  assay::eigen::AddAttention(registry);
  assay::eigen::AddBatchNorms(registry);
  assay::eigen::AddConvs(registry);
  assay::eigen::AddEmbeddings(registry);
  assay::eigen::AddMatMuls(registry);
  assay::eigen::AddNorms(registry);
  assay::eigen::AddPagedAttention(registry);
  assay::eigen::AddPools(registry);
  assay::eigen::AddQuantize(registry);
  assay::eigen::AddQuantizedProducts(registry);
  assay::eigen::AddReductions(registry);
  assay::eigen::AddRopes(registry);
  assay::eigen::AddScans(registry);
  assay::eigen::AddSelections(registry);
  assay::eigen::AddSoftmaxes(registry);
  assay::eigen::AddTraining(registry);
}
