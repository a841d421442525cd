#include "runner/policy/policy.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/verdict/judge.h"

namespace assay {
namespace {

std::vector<std::string> Names(const Applied& applied) {
  if (applied[Entry::kSkip] != nullptr) return {applied[Entry::kSkip]->Name()};
  std::vector<std::string> names;
  for (const Entry* entry : applied) {
    if (entry != nullptr) names.push_back(entry->Name());
  }
  return names;
}

proto::Accuracy::Golden Summarize(const std::vector<GoldenDifference>& differences,
                                  const proto::Accuracy& accuracy) {
  if (differences.empty()) {
    const bool compared = PassedReference(accuracy) && !accuracy.reference().input_hash().empty();
    return compared ? proto::Accuracy::SAME : proto::Accuracy::NOT_COMPARED;
  }
  if (differences[0].cause == proto::NO_GOLDEN) return proto::Accuracy::MISSING;
  if (differences[0].cause == proto::BITS_CHANGED) return proto::Accuracy::OTHER_BITS;
  return proto::Accuracy::DIFFERENT;
}

}  // namespace

struct Policy::Files {
  explicit Files(const PolicyOptions& given)
      : options(given),
        skip_lists(given.skiplist_folders, given.today.empty() ? DaysFromToday(0) : given.today),
        goldens(given.golden_folders) {}

  Applied Find(const std::string& id, const proto::Environment& environment) const {
    Applied applied = skip_lists.Find(id, environment);
    if (options.no_skip) applied[Entry::kSkip] = nullptr;
    return applied;
  }

  PolicyOptions options;
  SkipLists skip_lists;
  GoldenStore goldens;
};

Policy::Policy(const PolicyOptions& options) : files_(std::make_unique<Files>(options)) {
  if (options.seed != kGoldenSeed &&
      (options.update_goldens || options.require_goldens || options.bitwise)) {
    throw InputError(
        fmt::format("goldens describe the inputs of seed {}, not {}; leave out --seed to use "
                    "--update-goldens, --require-goldens or --bitwise",
                    kGoldenSeed, options.seed));
  }
}

Policy::~Policy() = default;

Listing Policy::Find(const std::string& id, const proto::Environment& environment) const {
  const Applied applied = files_->Find(id, environment);
  Listing listing;
  listing.entries = Names(applied);
  if (const Entry* skip = applied[Entry::kSkip]) listing.skip_reason = skip->fields.reason();
  if (const Entry* tolerance = applied[Entry::kTolerance]) {
    listing.tolerance.set_scale(tolerance->fields.scale());
    listing.tolerance.set_atol(tolerance->fields.atol());
    listing.tolerance.set_rtol(tolerance->fields.rtol());
  }
  if (const Entry* entry = applied[Entry::kThreshold])
    listing.threshold_percent = {entry->fields.percent(), entry->Name(), ""};
  if (const Entry* entry = applied[Entry::kTimeLimit])
    listing.most_ms = {entry->fields.ms(), entry->Name(), ""};
  if (applied[Entry::kSpeedup] == nullptr) return listing;
  for (const Entry* entry : files_->skip_lists.FindSpeedups(id, environment)) {
    listing.min_speedups.push_back({entry->fields.at_least(), entry->Name(), entry->fields.over()});
  }
  return listing;
}

void Policy::LoadGoldens(const std::string& id, const proto::Environment& environment) const {
  if (files_->options.seed == kGoldenSeed) files_->goldens.Load(id, environment);
}

void Policy::Judge(const proto::Environment& environment, proto::Result& result) const {
  const Applied applied = files_->Find(result.id(), environment);
  result.clear_entries();
  for (const std::string& name : Names(applied)) result.add_entries(name);

  std::vector<GoldenDifference> differences;
  if (files_->options.seed == kGoldenSeed) {
    const bool same_bits_expected =
        applied[Entry::kFlaky] == nullptr && result.accuracy().measured_verdict() == proto::PASS;
    differences = CompareGoldens(files_->goldens, environment, result, same_bits_expected);
    // An update reports for itself what was missing or different.
    if (!files_->options.update_goldens) {
      result.mutable_accuracy()->set_golden(Summarize(differences, result.accuracy()));
    }
  }
  JudgeResult(files_->options, applied, differences, result);
}

std::vector<std::string> Policy::Notes(const std::vector<std::string>& kernels) const {
  TestNames names;
  for (const std::string& kernel : kernels) names.Add(kernel);
  std::vector<std::string> notes;
  for (const Entry& entry : files_->skip_lists.entries()) {
    const std::string nearest = entry.layer > 0 ? names.Suggest(entry.pattern) : "";
    if (!nearest.empty()) {
      notes.push_back(fmt::format("{}: {} matches no loaded kernel{}", entry.place.Name(),
                                  entry.fields.test(), nearest));
    }
    if (!entry.ExpiredOn(files_->skip_lists.today())) continue;
    notes.push_back(fmt::format("{}: the {} entry for {} expired on {} and no longer applies",
                                entry.place.Name(), entry.KindName(), entry.fields.test(),
                                entry.fields.expires()));
  }
  if (files_->options.seed != kGoldenSeed) {
    notes.push_back(
        fmt::format("goldens describe the inputs of seed {}, so none were compared", kGoldenSeed));
  }
  return notes;
}

}  // namespace assay
