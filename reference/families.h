// Each file of ops has one function that adds them.
#ifndef ASSAY_REFERENCE_FAMILIES_H_
#define ASSAY_REFERENCE_FAMILIES_H_

#include "assay/plugin.h"

namespace assay::reference {

void AddActivations(Registry& registry);
void AddArithmetic(Registry& registry);
void AddAttention(Registry& registry);
void AddBatchNorms(Registry& registry);
void AddConvs(Registry& registry);
void AddEmbeddings(Registry& registry);
void AddMatMuls(Registry& registry);
void AddNorms(Registry& registry);
void AddPools(Registry& registry);
void AddReductions(Registry& registry);
void AddRopes(Registry& registry);
void AddSoftmaxes(Registry& registry);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_FAMILIES_H_
