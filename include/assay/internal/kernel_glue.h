// Presents a C++ kernel, function or class, as an AssayKernel.
#ifndef ASSAY_INTERNAL_KERNEL_GLUE_H_
#define ASSAY_INTERNAL_KERNEL_GLUE_H_

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "assay/cuda.h"
#include "assay/internal/attributes.h"
#include "assay/internal/boundary.h"
#include "assay/internal/signature.h"
#include "assay/planner.h"
#include "assay/traits.h"

namespace assay::internal {

// Gives a function the form of a kernel class.
template <class F>
struct FunctionKernel {
  template <class... Arguments>
  Status Prepare(Arguments&&... /*arguments*/) {
    return Ok();
  }
  template <class... Arguments>
  Status Run(Arguments&&... arguments) {
    return (*function)(std::forward<Arguments>(arguments)...);
  }
  F* function;
};

template <class F>
struct FunctionMaker {
  static constexpr bool kReadsConstants = false;
  FunctionKernel<F> Make() { return {&function}; }
  F function;
};

template <class Kernel>
struct ClassMaker {
  static constexpr bool kReadsConstants = true;
  Kernel Make() { return Kernel(); }
};

template <class Sig, class Maker>
class KernelGlue {
 public:
  static void Add(const AssayRegistry& registry, const std::string& name, Maker maker,
                  Traits traits) {
    const std::vector<AssayOperand> operands = Sig::Operands();
    constexpr Declared<Op> kDeclared;
    for (size_t i = 0; i < kDeclared.kCount; ++i) {
      if (kDeclared.over[i] == nullptr) continue;
      if (!traits.in_place.empty()) traits.in_place += ',';
      traits.in_place.append(kDeclared.operands[i].name).append("=").append(kDeclared.over[i]);
    }
#ifdef ASSAY_CUDA_SIM
    if (std::is_same_v<Device, Cuda>) traits.hardware = sim::WithSimulatedGpu(traits.hardware);
#endif
    const AssayTraits abi_traits = ToAbi(traits);
    AssayKernel kernel = {};
    kernel.struct_size = sizeof kernel;
    kernel.name = name.c_str();
    kernel.op = Op::kId;
    kernel.device = Device::kDevice;
    kernel.operands = operands.data();
    kernel.operand_count = operands.size();
    kernel.traits = &abi_traits;
    kernel.reads_constants = Maker::kReadsConstants;
    kernel.knows_extension = kIsExtended<Op>;
    kernel.self = new Maker(std::move(maker));
    kernel.prepare = &Prepare;
    kernel.run = &Run;
    kernel.release = [](void* plan) { delete static_cast<Plan*>(plan); };
    kernel.destroy = [](void* self) { delete static_cast<Maker*>(self); };
    registry.add_kernel(registry.host, &kernel);
  }

 private:
  using Device = typename Sig::Device;
  using Op = typename Sig::Op;

  struct Plan {
    decltype(std::declval<Maker&>().Make()) kernel;
    Op op;
  };

  static int32_t Prepare(void* self, const AssayCall* call, void** made) {
    return Guarded(call->message, [&] {
      auto* plan = new Plan{static_cast<Maker*>(self)->Make(), Op()};
      *made = plan;
      if (Status status = ReadAttributes(call->attributes, plan->op); !status.ok()) return status;
      Planner planner(*call);
      Device device(*call);
      const auto prepare = [&](auto... views) {
        return plan->kernel.Prepare(planner, device, std::as_const(plan->op), views...);
      };
      return device.Finish(Sig::Call(prepare, call->operands));
    });
  }

  static int32_t Run(void* made, const AssayCall* call) {
    return Guarded(call->message, [&] {
      Plan& plan = *static_cast<Plan*>(made);
      Device device(*call);
      const auto run = [&](auto... views) {
        return plan.kernel.Run(device, std::as_const(plan.op), views...);
      };
      return device.Finish(Sig::Call(run, call->operands));
    });
  }
};

template <class Sig, class Kernel, class = void>
inline constexpr bool kHasPrepare = false;
template <class Sig, class Kernel>
inline constexpr bool kHasPrepare<Sig, Kernel, std::void_t<decltype(&Kernel::Prepare)>> =
    Sig::template kAccepts<decltype(&Kernel::Prepare), Kernel&, Planner&>;

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_KERNEL_GLUE_H_
