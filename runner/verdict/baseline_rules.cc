#include "runner/verdict/baseline_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/verdict/account.h"
#include "runner/verdict/comparison.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

// A mismatch counts as a new one once its wrong elements have grown by this factor and this share
// of the output, or its largest error by this factor.
constexpr double kMostWrongGrowth = 2;
constexpr double kMostNewlyWrongShare = 0.01;
constexpr double kMostWorstErrorGrowth = 100;

// A known fault must not hide a new one in the same test.
bool MuchWorse(const proto::Accuracy& old, const proto::Accuracy& now) {
  for (const proto::OutputAccuracy& after : now.outputs()) {
    for (const proto::OutputAccuracy& before : old.outputs()) {
      // What a race or a stray read spoils is another part each time.
      if (before.name() != after.name() || before.differing() > 0) continue;
      if (after.wrong() >
          kMostWrongGrowth * before.wrong() + kMostNewlyWrongShare * after.elements())
        return true;
      if (std::isfinite(before.error()) &&
          after.error() > kMostWorstErrorGrowth * std::max(before.error(), 1.0)) {
        return true;
      }
    }
  }
  return false;
}

std::string WithoutFigures(std::string text) {
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return Lower(text);
}

// Whether the old test of `pair` failed in the way that `finding` describes.
bool FailedBefore(const proto::Finding& finding, const TestPair& pair, const BaselineRules& rules) {
  // A gate and --require-goldens state what must hold now, whatever the old build did.
  if (IsAboutTime(finding) || finding.cause() == proto::NO_GOLDEN) return false;
  // A kernel that hangs is given up on after whichever three tests came first.
  if (finding.cause() == proto::TIMEOUT && pair.old->cause() == proto::ABANDONED) return true;
  const auto& old = pair.old->findings();
  const auto same = std::find_if(old.begin(), old.end(), [&](const proto::Finding& other) {
    return other.fails_run() && other.source() == finding.source() &&
           other.verdict() == finding.verdict() && other.cause() == finding.cause();
  });
  if (same == old.end()) return false;
  if (finding.source() == proto::Finding::OTHER_TOOL)
    return WithoutFigures(same->message()) == WithoutFigures(finding.message());
  const bool of_the_kernel =
      finding.source() == proto::Finding::CHECK && finding.cause() != proto::REFERENCE_ERROR;
  if (rules.same_references && !of_the_kernel) return false;
  const proto::Accuracy& before = pair.old->accuracy();
  const proto::Accuracy& after = pair.now->accuracy();
  const bool same_inputs = before.reference().input_hash() == after.reference().input_hash();
  return !(finding.cause() == proto::MISMATCH && same_inputs && MuchWorse(before, after));
}

void ExcuseOldFailures(const TestPair& pair, const BaselineRules& rules, proto::Result& result) {
  for (proto::Finding& finding : *result.mutable_findings()) {
    finding.set_failed_before(finding.fails_run() && finding.verdict() != proto::INCONCLUSIVE &&
                              !IsFromBaseline(finding) && FailedBefore(finding, pair, rules));
  }
  Combine(result);
}

void JudgeTestChange(const TestChange& change, const BaselineRules& rules, proto::Result& result) {
  const auto regress = [&](proto::Cause cause, const std::string& message) {
    AddFinding(MakeFinding(proto::Finding::BASELINE, proto::REGRESSION, cause, message), result);
  };
  const proto::Accuracy::Golden golden = result.accuracy().golden();
  const bool accepted = rules.updating_goldens || golden == proto::Accuracy::SAME ||
                        golden == proto::Accuracy::OTHER_BITS;
  if (change.change == Change::kBroken && result.verdict() == proto::SKIP) {
    regress(
        result.cause(),
        fmt::format("the baseline passes this case, and the kernel {}: {}; if that is intended, "
                    "add a skip entry",
                    result.cause() == proto::DECLINED ? "now declines it" : "is now unavailable",
                    result.message()));
  }
  if (change.change == Change::kLessAccurate && !accepted) {
    regress(
        proto::ERROR_GREW,
        fmt::format("the {} grew from the baseline's {} to {}, which is still within its limit; "
                    "if that is intended, record it with --update-goldens",
                    change.subject, change.before, change.after));
  }
  if (change.change == Change::kCounter && rules.fail_on_counters) {
    regress(proto::COUNTER_CHANGED,
            fmt::format("{} changed from {} to {}", change.subject, change.before, change.after));
  }
}

}  // namespace

void ApplyBaseline(proto::Results& results, const BaselineRules& rules) {
  ForgetBaseline(*results.mutable_baseline());
  if (!rules.same_file && !IsOwnBaseline(results)) {
    for (const TestPair& pair : PairTests(results.baseline(), results)) {
      if (pair.old != nullptr && pair.now != nullptr)
        ExcuseOldFailures(pair, rules, *results.mutable_results(pair.index));
    }
  } else if (std::ranges::any_of(results.results(), [](const proto::Result& result) {
               return OwnVerdict(result).fails;
             })) {
    results.add_notes(
        "the baseline is the same build as this run's, so it excuses no failure; an xfail entry "
        "excuses a known one");
  }
  const Comparison comparison(results);
  for (const TestChange& change : comparison.changes) {
    if (change.pair.now != nullptr)
      JudgeTestChange(change, rules, *results.mutable_results(change.pair.index));
  }
}

void ForgetBaseline(proto::Results& results) {
  if (!results.has_baseline()) return;
  results.clear_baseline();
  auto& gaps = *results.mutable_gaps();
  gaps.erase(std::remove_if(gaps.begin(), gaps.end(),
                            [](const proto::Gap& gap) { return IsFromBaseline(gap); }),
             gaps.end());
  for (proto::Result& result : *results.mutable_results()) {
    auto& findings = *result.mutable_findings();
    findings.erase(std::remove_if(findings.begin(), findings.end(),
                                  [](const proto::Finding& each) { return IsFromBaseline(each); }),
                   findings.end());
    for (proto::Finding& finding : findings) finding.clear_failed_before();
    if (HasBaselineRatio(result.timing())) ClearRatio(*result.mutable_timing());
    Combine(result);
  }
}

}  // namespace assay
