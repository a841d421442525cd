#include "runner/verdict/apply.h"

#include <fmt/core.h>

#include <cmath>

#include "runner/verdict/comparison.h"
#include "runner/verdict/standing.h"

namespace assay {
namespace {

// A known fault must not hide a new one in the same test.
bool MuchWorse(const proto::Accuracy& old, const proto::Accuracy& now) {
  for (const proto::OutputAccuracy& after : now.outputs()) {
    for (const proto::OutputAccuracy& before : old.outputs()) {
      // What a race or a stray read spoils is another part each time.
      if (before.name() != after.name() || before.differing() > 0) continue;
      if (after.wrong() > 2 * before.wrong() + 0.01 * after.elements()) return true;
      if (std::isfinite(before.error()) && after.error() > 100 * std::max(before.error(), 1.0)) {
        return true;
      }
    }
  }
  return false;
}

std::string WithoutFigures(std::string text) {
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return text;
}

bool FailsAsBefore(const proto::Results& results, const TestPair& pair,
                   const BaselineRules& rules) {
  const Standing old = OwnStanding(results.baseline(), *pair.old);
  const Standing now = OwnStanding(results, *pair.now);
  if (!now.fails) return false;
  // A kernel that hangs is given up on after whichever three tests came first.
  if (now.cause == proto::TIMEOUT && old.cause == proto::ABANDONED) return true;
  if (!old.fails || old.verdict != now.verdict || old.cause != now.cause) return false;
  if (!results.tool().empty()) {
    return WithoutFigures(pair.old->message()) == WithoutFigures(pair.now->message());
  }
  const bool of_the_kernel = now.cause != proto::REFERENCE_ERROR && now.cause != proto::NO_GOLDEN &&
                             now.cause != proto::INPUTS_CHANGED &&
                             now.cause != proto::REFERENCE_CHANGED && now.verdict != proto::XPASS;
  if (rules.same_references && !of_the_kernel) return false;
  const proto::Accuracy& before = pair.old->accuracy();
  const proto::Accuracy& after = pair.now->accuracy();
  const bool same_inputs = before.reference().input_hash() == after.reference().input_hash();
  return !(now.cause == proto::MISMATCH && same_inputs && MuchWorse(before, after));
}

void Judge(proto::Result& result, proto::Verdict verdict, proto::Cause cause,
           const std::string& message, bool fails_run) {
  if (result.fails_run() && (result.verdict() != proto::INCONCLUSIVE || !fails_run)) return;
  if (!fails_run && result.verdict() != proto::PASS) return;
  result.set_verdict(verdict);
  result.set_cause(cause);
  result.set_message(message);
  result.set_fails_run(fails_run);
}

void Apply(const Finding& finding, const BaselineRules& rules, proto::Result& result) {
  const auto regress = [&](proto::Cause cause, const std::string& message) {
    Judge(result, proto::REGRESSION, cause, message, true);
  };
  const proto::Accuracy& accuracy = result.accuracy();
  const bool accepted = rules.updating_goldens || accuracy.golden() == proto::Accuracy::SAME ||
                        accuracy.golden() == proto::Accuracy::OTHER_BITS;
  if (finding.change == Change::kBroken && result.verdict() == proto::SKIP) {
    regress(proto::DECLINED, "the baseline passes this case, and the kernel now declines it: " +
                                 result.message() + "; if that is intended, add a skip entry");
  }
  if (finding.change == Change::kSlower) regress(proto::SLOWER, result.timing().message());
  if (finding.change == Change::kLessAccurate && !accepted) {
    regress(
        proto::ERROR_GREW,
        fmt::format("the {} grew from the baseline's {} to {}, which is still within its limit; "
                    "if that is intended, record it with --update-goldens",
                    finding.subject, finding.before, finding.after));
  }
  if (finding.change == Change::kCounter && rules.fail_on_counters) {
    regress(proto::COUNTER_CHANGED, fmt::format("{} changed from {} to {}", finding.subject,
                                                finding.before, finding.after));
  }
}

}  // namespace

void ApplyBaseline(proto::Results& results, const BaselineRules& rules) {
  if (!results.has_baseline()) return;
  ForgetBaseline(*results.mutable_baseline());
  for (const TestPair& pair : PairTests(results.baseline(), results)) {
    if (pair.old == nullptr || pair.now == nullptr) continue;
    proto::Result& result = *results.mutable_results(pair.index);
    if (FailsAsBefore(results, pair, rules)) {
      result.set_failed_before(true);
      result.set_fails_run(false);
    }
    const proto::Timing& timing = result.timing();
    if (timing.verdict() == proto::INCONCLUSIVE) {
      Judge(result, timing.verdict(), timing.cause(), timing.message(), rules.fail_inconclusive);
    }
  }
  const Comparison comparison(results);
  for (const Finding& finding : comparison.findings) {
    if (finding.pair.now == nullptr) continue;
    Apply(finding, rules, *results.mutable_results(finding.pair.index));
  }
}

}  // namespace assay
