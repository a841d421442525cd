// Threaded, vectorised kernels that convert their dtype in registers. Each row or query is the work
// of one thread, so results do not depend on how many there are.
#ifndef ASSAY_KERNELS_FUSED_BACKEND_H_
#define ASSAY_KERNELS_FUSED_BACKEND_H_

#include "assay/plugin.h"
#include "kernels/fused/lanes.h"

namespace assay::fused {

void AddActivations(Registry& registry);
void AddAttention(Registry& registry);
void AddNorms(Registry& registry);
void AddSoftmaxes(Registry& registry);

// Calls `add` with a value of each dtype.
template <class Add>
void ForEachDType(Add add) {
  add(float());
  add(f16());
  add(bf16());
}

inline Traits BatchInvariant() {
  Traits traits;
  traits.batch_invariant = true;
  return traits;
}

inline Traits StridedRows() {
  Traits traits = BatchInvariant();
  traits.strides = Strides::kOuter;
  traits.unaligned = true;
  return traits;
}

template <class View>
auto* RowOf(const View& view, int64_t row) {
  auto* data = view.data();
  for (int axis = view.rank() - 2; axis > 0; row /= view.dim(axis--)) {
    data += row % view.dim(axis) * view.stride(axis);
  }
  return data + row * view.stride(0);
}

// As Cpu::ParallelFor, but work too small to pay for waking threads stays on this one.
template <class Body>
void Share(const Cpu& cpu, int64_t count, int64_t elements, Body body) {
  if (elements < 16384) return body(0, count);
  cpu.ParallelFor(count, body);
}

}  // namespace assay::fused

#endif  // ASSAY_KERNELS_FUSED_BACKEND_H_
