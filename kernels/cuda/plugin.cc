// The `cuda` backend: the whole catalogue in f32, f16 and bf16, with f32 arithmetic and no atomics.
#include "assay/plugin.h"

#include "kernels/cuda/families.h"

ASSAY_PLUGIN(registry) {
  namespace backend = assay::cuda_backend;
  backend::AddActivations(registry);
  backend::AddArithmetic(registry);
  backend::AddAttention(registry);
  backend::AddConv(registry);
  backend::AddEmbedding(registry);
  backend::AddMatMuls(registry);
  backend::AddNorms(registry);
  backend::AddPools(registry);
  backend::AddReductions(registry);
  backend::AddRope(registry);
  backend::AddSoftmaxes(registry);
}
