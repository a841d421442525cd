#include "runner/cli/bisect/symptom.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "runner/report/escape.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

// With this share of the slowdown as the threshold, the alarm lies at 40% of it, and a first
// estimate that is a fifth too high does no harm.
constexpr double kThresholdShare = 0.8;

bool IsNew(const proto::Finding& finding) {
  return finding.fails_run() && !finding.failed_before() &&
         finding.verdict() != proto::INCONCLUSIVE;
}

// Of the typical call, or of an aspect that has failed its gate.
double WorstRatio(const proto::Timing& timing) {
  double ratio = timing.ratio();
  for (const proto::Against::Aspect& aspect : timing.against().aspects()) {
    if (aspect.slower()) ratio = std::max(ratio, aspect.ratio());
  }
  return ratio;
}

// Chance decides whether a rare wrong answer repeats, or shows as differing bits.
proto::Cause KindOfCause(proto::Cause cause) {
  return cause == proto::INTERMITTENT || cause == proto::NONDETERMINISTIC ? proto::MISMATCH : cause;
}

}  // namespace

std::vector<std::string> ValuesOfFlag(const std::vector<std::string>& words,
                                      const std::string& flag, std::vector<std::string>* rest) {
  const std::string joined = flag.starts_with("--") ? flag + "=" : flag;
  std::vector<std::string> values;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == flag && i + 1 < words.size()) {
      values.push_back(words[++i]);
    } else if (words[i].starts_with(joined)) {
      values.push_back(words[i].substr(joined.size()));
    } else if (rest != nullptr) {
      rest->push_back(words[i]);
    }
  }
  return values;
}

std::optional<Symptom> Symptom::WorstIn(const proto::Results& run) {
  // Of wrong tests, one that fails by itself is the surest, and one that is listed the simplest.
  const auto rank = [](const proto::Result& result, const proto::Finding& finding) {
    const bool slow = finding.cause() == proto::SLOWER;
    return std::tuple(!slow, finding.verdict() == proto::FAIL,
                      finding.cause() != proto::INTERMITTENT,
                      slow ? WorstRatio(result.timing()) : 0, result.origin() != proto::GENERATED);
  };
  const proto::Result* worst = nullptr;
  Symptom symptom;
  for (const proto::Result& result : run.results()) {
    for (const proto::Finding& finding : result.findings()) {
      if (!IsNew(finding)) continue;
      if (worst != nullptr && rank(result, finding) <= rank(*worst, symptom.finding_)) continue;
      worst = &result;
      symptom.finding_ = finding;
    }
  }
  if (worst == nullptr) return {};
  symptom.id_ = worst->id();
  symptom.device_ = worst->device();
  symptom.ratio_ = WorstRatio(worst->timing());
  return symptom;
}

bool Symptom::is_absolute() const {
  return is_slowdown() && finding_.source() != proto::Finding::BASELINE_TIME;
}

std::vector<std::string> Symptom::Narrow(const std::vector<std::string>& flags) const {
  std::vector<std::string> narrowed = flags;
  const auto replace = [&](const std::string& flag, const std::string& value) {
    std::vector<std::string> rest;
    ValuesOfFlag(narrowed, flag, &rest);
    narrowed = std::move(rest);
    narrowed.insert(narrowed.end(), {flag, value});
  };
  replace("-k", id_);
  replace("--device", device_);
  if (is_slowdown() && !is_absolute()) {
    const double percent = std::clamp(kThresholdShare * 100 * (ratio_ - 1), 0.1, 1e4);
    replace("--threshold", fmt::format("{:.2f}", percent));
  }
  return narrowed;
}

Step Symptom::Read(const proto::Results& run) const {
  const auto result = std::ranges::find(run.results(), id_, &proto::Result::id);
  if (result == run.results().end()) return {"skip", "it has no such test"};
  for (const proto::Finding& finding : result->findings()) {
    if (IsNew(finding) && KindOfCause(finding.cause()) == KindOfCause(finding_.cause()) &&
        (!is_slowdown() || finding.source() == finding_.source()))
      return {"bad", OneLine(finding.message(), 160), false, WorstRatio(result->timing())};
  }
  const bool other_failure = result->verdict() == proto::FAIL && !result->failed_before();
  if (other_failure || result->verdict() == proto::SKIP) {
    return {"skip", fmt::format("the test ends with {}", proto::Cause_Name(result->cause()))};
  }
  if (!is_slowdown()) return {"good", ""};
  const proto::Timing& timing = result->timing();
  if (timing.verdict() == proto::INCONCLUSIVE)
    return {"skip", OneLine(timing.message(), 160), timing.cause() == proto::NOISY};
  if (is_absolute()) return {"good", ""};
  if (!HasBaselineRatio(timing)) return {"skip", "its time was not compared"};
  return {"good", ChangeText(timing.ratio())};
}

}  // namespace assay
