#include "reference/families.h"

ASSAY_PLUGIN(registry) {
  assay::reference::AddActivations(registry);
  assay::reference::AddArithmetic(registry);
  assay::reference::AddAttention(registry);
  assay::reference::AddBatchNorms(registry);
  assay::reference::AddConvs(registry);
  assay::reference::AddEmbeddings(registry);
  assay::reference::AddMatMuls(registry);
  assay::reference::AddNorms(registry);
  assay::reference::AddPools(registry);
  assay::reference::AddReductions(registry);
  assay::reference::AddRopes(registry);
  assay::reference::AddSoftmaxes(registry);
}
