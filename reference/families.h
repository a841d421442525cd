// Each file of ops has one function that adds them.
#ifndef ASSAY_REFERENCE_FAMILIES_H_
#define ASSAY_REFERENCE_FAMILIES_H_

#include "assay/plugin.h"

namespace assay::reference {

void AddActivations(Registry& registry);
void AddAdamW(Registry& registry);
void AddArithmetic(Registry& registry);
void AddAttention(Registry& registry);
void AddAttentionBackward(Registry& registry);
void AddBatchNorms(Registry& registry);
void AddCacheWrite(Registry& registry);
void AddConvBackward(Registry& registry);
void AddConvs(Registry& registry);
void AddCrossEntropy(Registry& registry);
void AddEmbeddings(Registry& registry);
void AddGroupedMatMul(Registry& registry);
void AddMatMuls(Registry& registry);
void AddMergeAttention(Registry& registry);
void AddMoeRoute(Registry& registry);
void AddNorms(Registry& registry);
void AddPagedAttention(Registry& registry);
void AddPools(Registry& registry);
void AddQuantize(Registry& registry);
void AddQuantizedMatMul(Registry& registry);
void AddReductions(Registry& registry);
void AddRopes(Registry& registry);
void AddRowBackwards(Registry& registry);
void AddScaledMatMul(Registry& registry);
void AddSelectiveScan(Registry& registry);
void AddSoftmaxes(Registry& registry);
void AddTopK(Registry& registry);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_FAMILIES_H_
