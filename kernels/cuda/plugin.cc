// The `cuda` backend: plain kernels with f32 arithmetic and no atomics. docs/gpu.md lists its ops.
#include "assay/plugin.h"

#include "kernels/cuda/families.h"

ASSAY_PLUGIN(registry) {
  namespace backend = assay::cuda_backend;
  backend::AddActivations(registry);
  backend::AddArithmetic(registry);
  backend::AddAttention(registry);
  backend::AddConv(registry);
  backend::AddCrossEntropy(registry);
  backend::AddEmbedding(registry);
  backend::AddMatMuls(registry);
  backend::AddNormBackwards(registry);
  backend::AddNorms(registry);
  backend::AddPagedAttention(registry);
  backend::AddPools(registry);
  backend::AddQuantize(registry);
  backend::AddReductions(registry);
  backend::AddRope(registry);
  backend::AddSoftmaxes(registry);
}
