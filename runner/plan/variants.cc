#include "runner/plan/variants.h"

#include <algorithm>

#include "runner/base/hash.h"
#include "runner/base/layouts.h"
#include "runner/base/problem.h"
#include "runner/base/space/space.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

using Variant = proto::Variant;

// Strided copies are slow to make, so larger generated cases stay dense.
constexpr double kMostStridedCost = 5e4;
// A Python loop over so many rows would run out of time.
constexpr double kMostInterpretedCost = 4e6;
// A simulator takes a fiber for each thread of each block.
constexpr double kMostSimulatedCost = 6e4;
// A built-in kernel of a 16-bit type gets one generated case in this many.
constexpr uint64_t kNarrowShare = 5;

const proto::Tensor& TensorOf(const proto::Case& instance, const proto::Operand& operand) {
  return instance.operands(IndexOf(instance.operands(), operand.name()));
}

// A variant for each of `layouts` and each operand that the kernel says it can handle so.
std::vector<Variant> LayoutsOf(const KernelEntry& kernel, const proto::Case& instance,
                               std::initializer_list<Variant::Layout> layouts) {
  std::vector<Variant> variants;
  for (const proto::Operand& operand : kernel.operands) {
    for (const Variant::Layout layout : layouts) {
      if (!TakesLayout(kernel.traits, operand, GetDType(operand.dtype()),
                       TensorOf(instance, operand), layout))
        continue;
      variants.emplace_back().set_layout(layout);
      variants.back().set_operand(operand.name());
    }
  }
  return variants;
}

Variant After(const proto::Case& previous) {
  Variant variant;
  *variant.mutable_previous_case() = previous;
  variant.mutable_previous_case()->clear_previous_cases();
  return variant;
}

// Whether a row fills the 48 KiB of shared memory that a block gets unless the kernel asks for
// more. One that forgets its static variables asks too late. A raised limit lasts, so any wider
// case that the worker has had hides that.
bool FillsSharedMemory(const proto::Case& instance) {
  constexpr int64_t kBytes = 48 << 10;
  const auto& dims = instance.operands(0).dims();
  return !dims.empty() && (*dims.rbegin() == kBytes / 4 || *dims.rbegin() == kBytes / 2);
}

void AddProbeVariants(const KernelEntry& kernel, const proto::Case& probe,
                      const std::vector<const proto::Case*>& probes,
                      std::vector<Variant>& variants) {
  variants.emplace_back().set_new_values(true);
  for (const proto::Case* other : probes) {
    if (other != &probe) variants.push_back(After(*other));
  }
  if (KindOf(kernel.device).is_cpu) {
    for (const int threads : {1, 16}) variants.emplace_back().set_threads(threads);
  }
  std::ranges::move(
      LayoutsOf(kernel, probe,
                {Variant::PADDED, Variant::TRANSPOSED, Variant::BROADCAST, Variant::UNALIGNED}),
      std::back_inserter(variants));
  for (const proto::Operand& operand : kernel.operands) {
    if (operand.output() || !GetDType(operand.dtype()).floating() ||
        Elements(TensorOf(probe, operand)) < 2)
      continue;
    variants.emplace_back().set_one_value(true);
    variants.back().set_operand(operand.name());
    variants.back().set_since(2);
  }
}

// A generated case also runs in one layout or with one thread count, chosen by its name. Over all
// cases, each of those so meets the other features.
void AddDrawnVariant(const KernelEntry& kernel, const proto::Case& instance,
                     std::vector<Variant>& variants) {
  if (CostOf(instance) > kMostStridedCost) return;
  Dice dice(Hash(instance.name()));
  // Built-in kernels are too many to run each case twice.
  if (kernel.source->built_in && Hash(instance.name(), 1) % 4 != 0) return;
  std::vector<Variant> layouts =
      LayoutsOf(kernel, instance,
                {Variant::PADDED, Variant::TRANSPOSED, Variant::EXPANDED, Variant::UNALIGNED});
  if (dice.Percent(10)) {
    // A check has few cases, and another count of threads makes torch.compile start again.
    if (KindOf(kernel.device).is_cpu && (instance.flags() & kAssayIfSound) == 0)
      variants.emplace_back().set_threads(16);
  } else if (!layouts.empty()) {
    Variant& variant = variants.emplace_back(layouts[dice.Below(std::ssize(layouts))]);
    if (dice.Percent(50) || variant.layout() == Variant::EXPANDED) variant.clear_operand();
  }
}

}  // namespace

bool CanAfford(const Implementation& kernel, const proto::Case& instance, const Options& options) {
  const bool listed = instance.origin() == proto::NAMED && !instance.costly();
  if (listed || (instance.flags() & kAssayIfSound) != 0 || options.huge) return true;
  const bool on_gpu = KindOf(kernel.device).is_gpu;
  if (kernel.source->python && !on_gpu && !instance.only_batches() &&
      CostOf(instance) > kMostInterpretedCost)
    return false;
  if (KindOf(kernel.device).is_simulated && !instance.only_batches() &&
      CostOf(instance) > kMostSimulatedCost)
    return false;
  if (!kernel.source->built_in || options.explore > 0 ||
      (instance.only_batches() && options.batch_invariant))
    return true;
  // The built-in kernels are many, and each is one template for all dtypes.
  return !instance.costly() && (on_gpu || kernel.dtype == "f32" ||
                                Hash(kernel.dtype + instance.name()) % kNarrowShare == 0);
}

std::vector<Variant> VariantsOf(const KernelEntry& kernel, const proto::Case& instance,
                                const std::vector<const proto::Case*>& probes,
                                const Options& options) {
  std::vector<Variant> variants;
  if ((instance.flags() & kAssayProbe) != 0) {
    AddProbeVariants(kernel, instance, probes, variants);
  } else if ((instance.origin() == proto::GENERATED || instance.origin() == proto::FITTED) &&
             !instance.only_batches()) {
    AddDrawnVariant(kernel, instance, variants);
  } else if (!KindOf(kernel.device).is_cpu && !kernel.source->built_in && !probes.empty() &&
             FillsSharedMemory(instance)) {
    variants.emplace_back(After(*probes[0])).set_since(2);
  }
  for (const proto::Case& previous : instance.previous_cases()) variants.push_back(After(previous));
  std::erase_if(variants, [&](const Variant& each) { return each.since() > options.case_set; });
  // A built-in kernel's claim is not tested again on the user's shapes, unless the flag asks.
  const bool asked = options.batch_invariant || !kernel.source->built_in || !instance.from_user();
  if (!asked || !OwesBatchInvariance(kernel, options)) return variants;
  for (const proto::BatchCut& cut : instance.batches())
    *variants.emplace_back().mutable_batch() = cut;
  return variants;
}

}  // namespace assay
