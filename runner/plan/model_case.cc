#include "runner/plan/model_case.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace assay {

std::string Binding::BackendName() const { return fmt::format("{}", fmt::join(backends, "+")); }

std::string Binding::Name() const {
  std::string name = BackendName();
  for (const auto& [op, kernel] : uses) name += fmt::format("+{}={}", op, kernel);
  return name;
}

std::string PlainKernelName(const std::string& device) {
  return device == "cpu" ? "eigen" : "cuda";
}

std::string BackendOf(const std::string& kernel) { return kernel.substr(0, kernel.find('.')); }

std::vector<Offer> OffersFor(const Catalogue& catalogue, const ModelCase& model,
                             const Binding& binding) {
  std::vector<const KernelEntry*> left;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    if (kernel.description.device() == binding.device &&
        model.ops.contains(kernel.description.op()))
      left.push_back(&kernel);
  }
  // A backend's plain kernel comes before its variants.
  std::ranges::stable_sort(left, {},
                           [](const KernelEntry* kernel) { return kernel->description.name(); });
  std::vector<Offer> offers;
  const auto take = [&](bool fallback, const auto& wanted) {
    for (const KernelEntry*& kernel : left) {
      if (kernel != nullptr && wanted(kernel->description))
        offers.push_back({std::exchange(kernel, nullptr), fallback});
    }
  };
  take(false, [&](const proto::Kernel& kernel) {
    const auto use = binding.uses.find(kernel.op());
    return use != binding.uses.end() && use->second == kernel.name();
  });
  for (const std::string& backend : binding.backends) {
    take(false, [&](const proto::Kernel& kernel) {
      return kernel.name() == backend || BackendOf(kernel.name()) == backend;
    });
  }
  take(true, [&](const proto::Kernel& kernel) {
    return kernel.name() == PlainKernelName(binding.device);
  });
  return offers;
}

}  // namespace assay
