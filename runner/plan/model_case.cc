#include "runner/plan/model_case.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/device/device_kind.h"

namespace assay {

std::string Binding::BackendName() const { return fmt::format("{}", fmt::join(backends, "+")); }

std::string Binding::Name() const {
  std::string name = BackendName();
  for (const auto& [op, kernel] : uses) name += fmt::format("+{}={}", op, kernel);
  return name;
}

bool Binding::InBackends(const std::string& kernel) const {
  return std::ranges::any_of(backends, [&](const std::string& name) {
    return name == kernel || name == BackendOf(kernel);
  });
}

std::string BackendOf(const std::string& kernel) { return kernel.substr(0, kernel.find('.')); }

std::vector<Offer> OffersFor(const Catalogue& catalogue, const ModelCase& model,
                             const Binding& binding) {
  std::vector<const KernelEntry*> left;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    if (kernel.device == binding.device && model.ops.contains(kernel.op)) left.push_back(&kernel);
  }
  // A backend's plain kernel comes before its variants.
  std::ranges::stable_sort(left, {}, [](const KernelEntry* kernel) { return kernel->name; });
  std::vector<Offer> offers;
  const auto take = [&](bool fallback, const auto& wanted) {
    for (const KernelEntry*& kernel : left) {
      if (kernel != nullptr && wanted(*kernel))
        offers.push_back({std::exchange(kernel, nullptr), fallback});
    }
  };
  take(false, [&](const KernelEntry& kernel) {
    const auto use = binding.uses.find(kernel.op);
    return use != binding.uses.end() && use->second == kernel.name;
  });
  for (const std::string& backend : binding.backends) {
    take(false, [&](const KernelEntry& kernel) {
      return kernel.name == backend || BackendOf(kernel.name) == backend;
    });
  }
  take(true, [&](const KernelEntry& kernel) {
    return kernel.name == KindOf(binding.device).plain_kernel;
  });
  return offers;
}

std::set<std::string> FusionsOfBackends(const Catalogue& catalogue, const Binding& binding,
                                        const std::string& dtype) {
  std::set<std::string> offered;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    if (kernel.device == binding.device && kernel.dtype == dtype && binding.InBackends(kernel.name))
      offered.insert(kernel.op);
  }
  const auto claimed = [&](const std::string& op) {
    return offered.contains(op) || binding.uses.contains(op);
  };
  std::set<std::string> fusions;
  for (const auto& [op, parts] : OptionalFusions()) {
    if (offered.contains(op) && std::ranges::none_of(parts, claimed)) fusions.insert(op);
  }
  return fusions;
}

}  // namespace assay
