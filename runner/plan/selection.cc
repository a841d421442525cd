#include "runner/plan/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

// Advice for a pattern that matches no test, or nothing.
std::string Hint(const std::string& pattern, const Catalogue& catalogue) {
  std::set<std::string> ops;
  std::set<std::string> words;
  for (const KernelEntry& kernel : catalogue.kernels()) {
    ops.insert(kernel.op);
    words.insert({kernel.op, kernel.name, kernel.dtype});
  }
  if (words.contains(pattern)) {
    return fmt::format("; a pattern must match a whole id, so try -k '{}{}/*'",
                       ops.contains(pattern) ? "" : "*/", pattern);
  }
  for (std::string part : Split(pattern, '/')) {
    std::erase(part, '*');
    if (part.size() < 3 || words.contains(part)) continue;
    if (std::string hint = DidYouMean(part, {words.begin(), words.end()}); !hint.empty())
      return hint;
  }
  return "";
}

}  // namespace

Selection::Selection(const Options& options)
    : options_(options),
      keep_(options.keep.begin(), options.keep.end()),
      drop_(options.drop.begin(), options.drop.end()),
      used_(keep_.size()) {}

bool Selection::TakesDevice(const std::string& device) const {
  // The simulator is slow, so it runs only when it is named.
  if (options_.device.empty()) return !KindOf(device).is_simulated || options_.every_device;
  return device == options_.device;
}

bool Selection::TakesKind(const std::string& device, const std::string& dtype) const {
  return (options_.device.empty() || device == options_.device) &&
         (options_.dtype.empty() || dtype == options_.dtype ||
          dtype.starts_with(options_.dtype + "+"));
}

bool Selection::MayTake(const KernelEntry& kernel) const {
  const std::string& device = kernel.device;
  if (!TakesDevice(device) || !TakesKind(device, kernel.dtype)) return false;
  if (kernel.source->comparands_only || kernel.comparand_only) return false;
  if (!options_.only_source.empty() && kernel.source->label != options_.only_source) return false;
  if (options_.keep.empty()) return options_.plugins.empty() || !kernel.source->built_in;
  const std::string prefix = kernel.IdPrefix();
  return std::ranges::any_of(
      keep_, [&](const TestPattern& pattern) { return pattern.MayMatchCaseOf(prefix); });
}

bool Selection::Takes(const std::string& id) {
  bool kept = keep_.empty();
  for (size_t i = 0; i < keep_.size(); ++i) {
    if (keep_[i].Selects(id)) used_[i] = kept = true;
  }
  return kept && !Drops(id);
}

bool Selection::Drops(const std::string& id) const {
  return std::ranges::any_of(drop_,
                             [&](const TestPattern& pattern) { return pattern.Selects(id); });
}

std::vector<std::string> Selection::UnusedPatterns() const {
  std::vector<std::string> unused;
  for (size_t i = 0; i < used_.size(); ++i) {
    if (!used_[i]) unused.push_back(options_.keep[i]);
  }
  return unused;
}

std::string Selection::ExplainNothing(const Catalogue& catalogue) const {
  const std::vector<std::string> unused = UnusedPatterns();
  std::string among = options_.accuracy ? "test" : "timed test";
  if (!options_.dtype.empty()) among += " in " + options_.dtype;
  if (!options_.device.empty()) among += " on " + options_.device;
  const auto simulated = [&](const KernelEntry& kernel) {
    return KindOf(kernel.device).is_simulated && !kernel.source->built_in;
  };
  const auto found = std::ranges::find_if(catalogue.kernels(), simulated);
  if (options_.device.empty() && found != catalogue.kernels().end()) {
    return fmt::format("no {} is selected; kernels built for the simulator need --device {}", among,
                       found->device);
  }
  if (unused.empty())
    return fmt::format("no {} is selected and can run here; `assay list` shows the tests", among);
  return fmt::format(
      "-k {} matches no {}{}\nIds read op/kernel/dtype/case; `assay list` shows them.",
      ShellQuote(Printable(unused[0])), among, Hint(unused[0], catalogue));
}

void SelectResults(const Options& options, proto::Results& run) {
  Selection selection(options);
  auto& results = *run.mutable_results();
  const auto left_out = [&](const proto::Result& result) {
    return !selection.Takes(result.id()) || !selection.TakesKind(result.device(), result.dtype());
  };
  const auto end = std::remove_if(results.begin(), results.end(), left_out);
  run.set_planned(run.planned() - std::min<uint32_t>(run.planned(), results.end() - end));
  results.erase(end, results.end());
  if (run.has_baseline()) SelectResults(options, *run.mutable_baseline());
}

}  // namespace assay
