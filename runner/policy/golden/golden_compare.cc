#include "runner/policy/golden/golden_compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

constexpr const char* kAccept = "if that is intended, run --update-goldens";

GoldenDifference CompareKernel(const proto::KernelGolden& golden, const proto::Accuracy& accuracy,
                               bool same_bits_expected) {
  for (int i = 0; i < std::min(golden.error_size(), accuracy.outputs_size()); ++i) {
    const proto::OutputAccuracy& output = accuracy.outputs(i);
    if (golden.error(i) == kNoErrorLevel || !output.has_error_level() ||
        !ClearlyLarger(output.error_level(), golden.error(i))) {
      continue;
    }
    return {proto::ERROR_GREW,
            fmt::format("the RMS error of {} grew from {:.3g} to {:.3g} units of roundoff, which "
                        "is still within its limit",
                        output.name(), golden.error(i), output.error_level())};
  }
  if (same_bits_expected && !golden.bits().empty() && golden.bits() != accuracy.output_hash()) {
    return {proto::BITS_CHANGED,
            accuracy.output_hash().empty()
                ? "the golden has fixed bits, but the kernel now declares that they may differ"
                : "the output's bits are not those of the golden, and its error has not grown"};
  }
  return {};
}

// Whether the record came with assay, and describes a library that may not be this machine's. A
// CPU's environment names no library's version.
bool IsOfAnotherLibrary(const FoundKernel& kernel, const proto::Environment& environment,
                        const proto::Result& result) {
  const auto is_used = [&](const std::string& backend) {
    return std::ranges::any_of(Split(result.kernel(), '+'), [&](const std::string& name) {
      return name == backend || name.starts_with(backend + ".");
    });
  };
  return kernel.built_in &&
         std::ranges::any_of(KindOf(environment.device()).library_backends, is_used) &&
         (kernel.file->libraries.empty() || kernel.file->libraries != LibraryVersions(environment));
}

}  // namespace

bool PassedReference(const proto::Accuracy& accuracy) {
  return accuracy.measured_verdict() == proto::PASS || accuracy.measured_verdict() == proto::FLAKY;
}

bool Declined(const proto::Accuracy& accuracy) {
  return accuracy.measured_verdict() == proto::SKIP && accuracy.measured_cause() == proto::DECLINED;
}

bool ListedFlaky(const proto::Result& result) {
  return std::ranges::any_of(result.entries(),
                             [](const std::string& entry) { return entry.starts_with("flaky "); });
}

GoldenDifference CompareCase(const proto::CaseGolden& golden,
                             const proto::ReferenceDigest& digest) {
  if (golden.inputs() != digest.input_hash()) {
    return {proto::INPUTS_CHANGED,
            fmt::format("the inputs changed: their hash is {}, and the golden's is {}; {}",
                        digest.input_hash(), Printable(golden.inputs()), kAccept)};
  }
  if (golden.values_size() != digest.values_size()) {
    return {proto::REFERENCE_CHANGED,
            fmt::format("the reference changed: it gives {} samples, and the golden has {}; {}",
                        digest.values_size(), golden.values_size(), kAccept)};
  }
  for (int i = 0; i < golden.values_size(); ++i) {
    const double stored_digits = 1e-6 * std::abs(digest.values(i));
    const double limit = std::max(i < digest.limits_size() ? digest.limits(i) : 0, stored_digits);
    if (std::abs(golden.values(i) - digest.values(i)) <= limit) continue;
    return {proto::REFERENCE_CHANGED,
            fmt::format("the reference changed on the same inputs: sample {} is {:.7g}, and the "
                        "golden's is {:.7g}; {}",
                        i + 1, digest.values(i), golden.values(i), kAccept)};
  }
  return {};
}

std::vector<GoldenDifference> CompareGoldens(const GoldenStore& store,
                                             const proto::Environment& environment,
                                             const proto::Result& result, bool same_bits_expected) {
  const proto::Accuracy& accuracy = result.accuracy();
  const proto::ReferenceDigest& digest = accuracy.reference();
  const FoundKernel kernel = store.FindKernelOfAnyCpu(environment, result);
  // Which cases a kernel takes, and its bits, may both depend on the instruction set.
  const bool passed_here = store.UsedToPass(environment, result.id(), result.from_user());
  const bool used_to_pass = kernel.record != nullptr && !kernel.record->declined();
  const auto from_kernel = [&](GoldenDifference difference) {
    const std::string libraries = LibraryVersions(environment);
    if (!kernel.file->libraries.empty() && kernel.file->libraries != libraries) {
      difference.message +=
          fmt::format(" (recorded with {}; now {})", Printable(kernel.file->libraries), libraries);
    }
    difference.message += fmt::format("; {}", kAccept);
    return difference;
  };
  const bool comparable = !IsOfAnotherLibrary(kernel, environment, result);
  if (Declined(accuracy) && passed_here && comparable) {
    return {
        from_kernel({proto::DECLINED, "the kernel used to pass this case and now declines it: " +
                                          accuracy.message()})};
  }
  // A machine may well lack a library that the built-in goldens were recorded with.
  if (accuracy.measured_cause() == proto::UNAVAILABLE &&
      store.UsedToPass(environment, result.id(), /*users_only=*/true)) {
    return {{proto::UNAVAILABLE,
             fmt::format("the kernel used to pass on {} and is now unavailable: {}; if that is "
                         "intended, add a skip entry or delete its goldens",
                         environment.architecture(), accuracy.message())}};
  }
  if (digest.input_hash().empty()) return {};

  const proto::CaseGolden* reference = store.FindCase(result);
  if (reference != nullptr) {
    // If the case has changed, the kernel's golden is about other numbers, and is not compared.
    const GoldenDifference changed = CompareCase(*reference, digest);
    if (changed.cause != proto::NONE) return {changed};
  }
  if (!PassedReference(accuracy)) return {};

  std::vector<GoldenDifference> differences;
  const bool current = used_to_pass && kernel.record->op_version() == digest.op_version();
  if (current && comparable) {
    const GoldenDifference changed =
        CompareKernel(*kernel.record, accuracy, same_bits_expected && passed_here);
    if (changed.cause != proto::NONE) differences.push_back(from_kernel(changed));
  }
  if (!current && store.Predates(environment, result)) {
    differences.push_back({proto::NO_GOLDEN,
                           fmt::format("this kernel's goldens are older than case set {}, which "
                                       "brought this case; record it with --update-goldens",
                                       digest.case_set()),
                           /*excused=*/true});
  } else if (!current || reference == nullptr) {
    std::string what = current ? "this case" : "this test on " + environment.architecture();
    if (used_to_pass && !current)
      what += fmt::format(" at version {} of its op", digest.op_version());
    differences.push_back(
        {proto::NO_GOLDEN, fmt::format("no golden for {}; record it with --update-goldens", what)});
  }
  return differences;
}

}  // namespace assay
