#include "reference/families.h"

ASSAY_PLUGIN(registry) {
  assay::reference::AddActivations(registry);
  assay::reference::AddAdamW(registry);
  assay::reference::AddArithmetic(registry);
  assay::reference::AddAttention(registry);
  assay::reference::AddAttentionBackward(registry);
  assay::reference::AddBatchNorms(registry);
  assay::reference::AddCacheWrite(registry);
  assay::reference::AddConvBackward(registry);
  assay::reference::AddConvs(registry);
  assay::reference::AddCrossEntropy(registry);
  assay::reference::AddEmbeddings(registry);
  assay::reference::AddGroupedMatMul(registry);
  assay::reference::AddMatMuls(registry);
  assay::reference::AddMergeAttention(registry);
  assay::reference::AddMoeRoute(registry);
  assay::reference::AddNorms(registry);
  assay::reference::AddPagedAttention(registry);
  assay::reference::AddPools(registry);
  assay::reference::AddQuantize(registry);
  assay::reference::AddQuantizedMatMul(registry);
  assay::reference::AddReductions(registry);
  assay::reference::AddRopes(registry);
  assay::reference::AddRowBackwards(registry);
  assay::reference::AddScaledMatMul(registry);
  assay::reference::AddSelectiveScan(registry);
  assay::reference::AddSoftmaxes(registry);
  assay::reference::AddTopK(registry);
}
