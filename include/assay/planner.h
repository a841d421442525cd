// Kernels with set-up work are classes:
//
//   class Packed {
//    public:
//     Status Prepare(Planner& planner, Cpu& cpu, const MatMul& op, In<float> a, In<float> b,
//                    Out<float> c);
//     Status Run(Cpu& cpu, const MatMul& op, In<float> a, In<float> b, Out<float> c);
//   };
//   registry.Add<Packed>("acme.packed");
//
// Prepare is not timed. It sees every shape and stride, and the data of constant operands only.
// When any of those change, a new object is made and prepared.
#ifndef ASSAY_PLANNER_H_
#define ASSAY_PLANNER_H_

#include <cstdint>
#include <new>

#include "assay/abi.h"
#include "assay/traits.h"

namespace assay {

// Memory from a Planner is aligned, guarded, on the kernel's device, and outlives the object.
class Planner {
 public:
  explicit Planner(const AssayCall& call) : call_(&call) {}

  // Holds garbage at the start of each Run.
  template <class T>
  T* Scratch(int64_t count) const {
    return static_cast<T*>(Allocate(count, sizeof(T), kAssayScratch));
  }

  // Starts as zeros, and keeps what Prepare and Run write.
  template <class T>
  T* Persistent(int64_t count) const {
    return static_cast<T*>(Allocate(count, sizeof(T), kAssayPersistent));
  }

  // Replaces the registered arithmetic and determinism for this case.
  void Refine(const Traits& traits) const {
    const AssayTraits abi = internal::ToAbi(traits);
    call_->refine_traits(call_->host, &abi);
  }

 private:
  void* Allocate(int64_t count, size_t size, int32_t kind) const {
    if (count < 0 || static_cast<uint64_t>(count) > PTRDIFF_MAX / size) throw std::bad_alloc();
    void* memory = call_->allocate(call_->host, static_cast<size_t>(count) * size, kind);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }

  const AssayCall* call_;
};

}  // namespace assay

#endif  // ASSAY_PLANNER_H_
