#include "runner/verdict/findings.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace assay {
namespace {

bool IsAboutAccuracy(const proto::Finding& finding) {
  return finding.source() == proto::Finding::CHECK || finding.source() == proto::Finding::GOLDEN ||
         finding.source() == proto::Finding::SKIP_LIST;
}

bool FailsRun(const proto::Finding& finding) {
  return finding.fails_run() && !finding.failed_before();
}

bool IsOwnAndSettled(const proto::Finding& finding) {
  return !IsFromBaseline(finding) && finding.verdict() != proto::INCONCLUSIVE;
}

// The worst of the findings that `counts` accepts, or a plain pass. Whatever fails the run is worse
// than whatever does not, and of two equals the earlier one stands.
template <class Filter>
proto::Finding WorstFinding(const proto::Result& result, Filter counts) {
  const auto rank = [](const proto::Finding& finding) {
    return std::tuple(FailsRun(finding), finding.fails_run(), Severity(finding.verdict()));
  };
  const proto::Finding* worst = nullptr;
  for (const proto::Finding& finding : result.findings()) {
    if (counts(finding) && (worst == nullptr || rank(finding) > rank(*worst))) worst = &finding;
  }
  return worst != nullptr ? *worst
                          : MakeFinding(proto::Finding::UNSTATED, proto::PASS, proto::NONE, "");
}

// A time may miss several gates at once, and its message names them all.
proto::Finding VerdictOfTiming(const proto::Result& result) {
  proto::Finding worst = WorstFinding(result, IsAboutTime);
  if (worst.source() == proto::Finding::UNSTATED && result.timing().median_ns() <= 0) return {};
  std::string message;
  for (const proto::Finding& finding : result.findings()) {
    if (IsAboutTime(finding) && finding.verdict() == worst.verdict())
      message += (message.empty() ? "" : "; and ") + finding.message();
  }
  worst.set_message(message);
  return worst;
}

proto::Finding VerdictOfTest(const proto::Result& result) {
  // That a checked test got faster is said in its timing alone.
  const proto::Finding worst = WorstFinding(result, [&](const proto::Finding& finding) {
    return finding.verdict() != proto::PASS || !result.has_accuracy();
  });
  return IsAboutTime(worst) ? VerdictOfTiming(result) : worst;
}

}  // namespace

int Severity(proto::Verdict verdict) {
  constexpr std::array kBestFirst = {proto::NOT_JUDGED,   proto::SKIP,       proto::PASS,
                                     proto::INCONCLUSIVE, proto::XPASS,      proto::FLAKY,
                                     proto::XFAIL,        proto::REGRESSION, proto::FAIL};
  return static_cast<int>(std::ranges::find(kBestFirst, verdict) - kBestFirst.begin());
}

proto::Finding MakeFinding(proto::Finding::Source source, proto::Verdict verdict,
                           proto::Cause cause, const std::string& message) {
  proto::Finding finding;
  finding.set_source(source);
  finding.set_verdict(verdict);
  finding.set_cause(cause);
  finding.set_message(message);
  finding.set_fails_run(verdict == proto::FAIL || verdict == proto::REGRESSION ||
                        verdict == proto::FLAKY || verdict == proto::XPASS);
  return finding;
}

bool IsAboutTime(const proto::Finding& finding) {
  return finding.source() == proto::Finding::TIME_LIMIT ||
         finding.source() == proto::Finding::OTHER_KERNEL ||
         finding.source() == proto::Finding::PLAUSIBILITY ||
         finding.source() == proto::Finding::BASELINE_TIME;
}

bool IsFromBaseline(const proto::Finding& finding) {
  return finding.source() == proto::Finding::BASELINE_TIME ||
         finding.source() == proto::Finding::BASELINE;
}

void Combine(proto::Result& result) {
  if (result.has_accuracy()) {
    const proto::Finding worst = WorstFinding(result, IsAboutAccuracy);
    proto::Accuracy& accuracy = *result.mutable_accuracy();
    accuracy.set_verdict(worst.verdict());
    accuracy.set_cause(worst.cause());
    // Otherwise the message is a fact: it says what the check found.
    if (accuracy.measured_verdict() == proto::PASS) accuracy.set_message(worst.message());
  }
  if (const proto::Finding worst = VerdictOfTiming(result);
      result.has_timing() || worst.verdict() != proto::NOT_JUDGED) {
    result.mutable_timing()->set_verdict(worst.verdict());
    result.mutable_timing()->set_cause(worst.cause());
    result.mutable_timing()->set_message(worst.message());
  }
  const proto::Finding worst = VerdictOfTest(result);
  result.set_verdict(worst.verdict());
  result.set_cause(worst.cause());
  result.set_message(worst.message());
  result.set_fails_run(FailsRun(worst));
  result.set_failed_before(WorstFinding(result, IsOwnAndSettled).failed_before());
}

void AddFinding(proto::Finding finding, proto::Result& result) {
  *result.add_findings() = std::move(finding);
  Combine(result);
}

bool FindingsExplain(const proto::Result& result) {
  const proto::Finding test = VerdictOfTest(result);
  const proto::Finding timing = VerdictOfTiming(result);
  return test.verdict() == result.verdict() && test.cause() == result.cause() &&
         FailsRun(test) == result.fails_run() && timing.cause() == result.timing().cause() &&
         timing.message() == result.timing().message();
}

void FailInconclusive(proto::Result& result) {
  for (proto::Finding& finding : *result.mutable_findings()) {
    if (finding.verdict() == proto::INCONCLUSIVE) finding.set_fails_run(true);
  }
  Combine(result);
}

OwnVerdict::OwnVerdict(const proto::Result& result) {
  const proto::Finding worst = WorstFinding(result, IsOwnAndSettled);
  verdict = worst.verdict();
  cause = worst.cause();
  fails = worst.fails_run();
}

}  // namespace assay
