#include "runner/policy/policy.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/policy/skiplist/check.h"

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

}  // namespace

bool Listing::Expects(proto::Cause cause) const {
  return cause == proto::NONDETERMINISTIC ? flaky != nullptr
                                          : xfail != nullptr && xfail->Covers(cause);
}

Policy::Policy(const PolicyOptions& options)
    : options_(options),
      skip_lists_(options.skiplist_folders,
                  options.today.empty() ? DaysFromToday(0) : options.today),
      goldens_(options.golden_folders) {
  if (!has_golden_seed() &&
      (options.update_goldens || options.require_goldens || options.bitwise)) {
    throw InputError(
        fmt::format("goldens describe the inputs of seed {}, not {}; leave out --seed to use "
                    "--update-goldens, --require-goldens or --bitwise",
                    kGoldenSeed, options.seed));
  }
}

Listing Policy::Find(const std::string& id, const proto::Environment& environment) const {
  Applied applied = skip_lists_.Find(id, environment);
  if (options_.no_skip) applied[Entry::kSkip] = nullptr;
  Listing listing;
  listing.entries = Names(applied);
  listing.xfail = applied[Entry::kXfail];
  listing.flaky = applied[Entry::kFlaky];
  if (const Entry* skip = applied[Entry::kSkip]) listing.skip_reason = skip->fields.reason();
  if (const Entry* tolerance = applied[Entry::kTolerance]) {
    listing.tolerance.set_scale(tolerance->fields.scale());
    listing.tolerance.set_atol(tolerance->fields.atol());
    listing.tolerance.set_rtol(tolerance->fields.rtol());
  }
  if (applied[Entry::kThreshold] != nullptr) {
    for (const Entry* entry : skip_lists_.FindEach(Entry::kThreshold, id, environment)) {
      (entry->fields.has_of() ? listing.aspect_percents[FindAspect(entry->fields.of())]
                              : listing.threshold_percent) = entry->fields.percent();
      if (entry != applied[Entry::kThreshold] && !listing.skip_reason)
        listing.entries.push_back(entry->Name());
    }
  }
  if (const Entry* entry = applied[Entry::kTimeLimit])
    listing.time_limit_ns = {1e6 * entry->fields.ms(), entry->Name(), ""};
  if (applied[Entry::kSpeedup] == nullptr) return listing;
  for (const Entry* entry : skip_lists_.FindEach(Entry::kSpeedup, id, environment)) {
    listing.min_speedups.push_back({entry->fields.at_least(), entry->Name(), entry->fields.over()});
  }
  return listing;
}

std::vector<std::string> Policy::Notes(const std::vector<std::string>& kernels) const {
  TestNames names;
  for (const std::string& kernel : kernels) names.Add(kernel);
  std::vector<std::string> notes;
  for (const Entry& entry : skip_lists_.entries()) {
    const std::string nearest = entry.layer > 0 ? names.Suggest(entry.pattern) : "";
    if (!nearest.empty()) {
      notes.push_back(fmt::format("{}: {} matches no loaded kernel{}", entry.place.Name(),
                                  entry.fields.test(), nearest));
    }
    if (!entry.ExpiredOn(skip_lists_.today())) continue;
    notes.push_back(fmt::format("{}: the {} entry for {} expired on {} and no longer applies",
                                entry.place.Name(), entry.KindName(), entry.fields.test(),
                                entry.fields.expires()));
  }
  if (!has_golden_seed()) {
    notes.push_back(
        fmt::format("goldens describe the inputs of seed {}, so none were compared", kGoldenSeed));
  }
  return notes;
}

}  // namespace assay
