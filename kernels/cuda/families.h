// Each file of this backend adds one family of ops.
#ifndef ASSAY_KERNELS_CUDA_FAMILIES_H_
#define ASSAY_KERNELS_CUDA_FAMILIES_H_

namespace assay {
class Registry;
}  // namespace assay

namespace assay::cuda_backend {

void AddActivations(Registry& registry);
void AddArithmetic(Registry& registry);
void AddAttention(Registry& registry);
void AddConv(Registry& registry);
void AddCrossEntropy(Registry& registry);
void AddEmbedding(Registry& registry);
void AddMatMuls(Registry& registry);
void AddNormBackwards(Registry& registry);
void AddNorms(Registry& registry);
void AddPagedAttention(Registry& registry);
void AddPools(Registry& registry);
void AddQuantize(Registry& registry);
void AddReductions(Registry& registry);
void AddRope(Registry& registry);
void AddSoftmaxes(Registry& registry);

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_FAMILIES_H_
