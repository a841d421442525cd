// Where a plugin adds its kernels and ops.
#ifndef ASSAY_REGISTRY_H_
#define ASSAY_REGISTRY_H_

#include <string>
#include <utility>

#include "assay/abi.h"
#include "assay/internal/kernel_glue.h"
#include "assay/internal/op_glue.h"
#include "assay/traits.h"

namespace assay {

class Registry {
 public:
  explicit Registry(const AssayRegistry& abi) : abi_(&abi) {}

  // Adds a function or lambda. Its signature gives the device, the op and the dtypes. `name` is
  // `backend` or `backend.variant`, and one name may serve many ops, devices and dtypes.
  template <class F>
  void Add(const std::string& name, F kernel, const Traits& traits = {}) {
    using Sig = internal::KernelSignature<decltype(internal::SignatureOf(kernel, 0))>;
    if constexpr (Sig::kValid) {
      using Maker = internal::FunctionMaker<F>;
      internal::KernelGlue<Sig, Maker>::Add(*abi_, name, Maker{std::move(kernel)}, traits);
    }
  }

  // Adds a class with Prepare and Run; see <assay/planner.h>.
  template <class Kernel>
  void Add(const std::string& name, const Traits& traits = {}) {
    using Sig = internal::KernelSignature<decltype(internal::SignatureOfRun<Kernel>(0))>;
    if constexpr (Sig::kValid) {
      constexpr bool kPrepares = internal::kHasPrepare<Sig, Kernel>;
      static_assert(kPrepares,
                    "assay: expected assay::Status Prepare(assay::Planner&, ...), in which all "
                    "the parameters of Run follow the planner");
      using Maker = internal::ClassMaker<Kernel>;
      if constexpr (kPrepares) internal::KernelGlue<Sig, Maker>::Add(*abi_, name, {}, traits);
    }
  }

  // Adds a new op: a struct as in <assay/operand.h> that also has
  //
  //   void Reference(RefIn..., RefOut...) const;
  //
  // and any of these, shown with what holds without them:
  //
  //   static constexpr const char* kShape;         "ROWSxWIDTH"; what --shape means
  //   Shapes InputShapes(const Shape& dims) const;  every input has the shape `dims`
  //   Shapes OutputShapes(const Shapes& in) const;  every output has the first input's shape
  //   double Flops(const Shapes& in) const;         not reported
  //   void MakeInputs(InputMaker& maker) const;     inputs come from the recipe alone
  //   Status Validate(RefIn...) const;              the reference's answer is the only right one
  //   static void Cases(CaseList& cases);           AddDefaultCases
  //   static void CaseSpace(Space& space);          read off kShape, unless the op has Cases
  //   std::string OutputAxes() const;               from kShape; as "batch,head;batch" for two
  //   static constexpr bool kRowRanges;             false; see RefOut::row_begin
  //   void Fold(Folding, RefIn..., RefOut) const;   rows outside a sample get no checksums
  //   static constexpr int kVersion;                1; raise it when the op's meaning changes
  //
  // Validate gets the inputs and then a kernel's outputs, and returns Ok() or Error(why). It is
  // called if some output is marked Validated().
  template <class Op>
  void AddOp() {
    internal::OpGlue<Op>::Add(*abi_);
  }

 private:
  const AssayRegistry* abi_;
};

namespace internal {

template <class Fill>
int32_t Load(const AssayRegistry& abi, const Fill& fill) {
  return Guarded(abi.message, [&] {
    Registry registry(abi);
    fill(registry);
    return Ok();
  });
}

}  // namespace internal
}  // namespace assay

#endif  // ASSAY_REGISTRY_H_
