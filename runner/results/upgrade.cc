#include "runner/results/upgrade.h"

#include <string>
#include <string_view>

#include "runner/policy/golden/golden_compare.h"
#include "runner/verdict/findings.h"

namespace assay {
namespace {

proto::Finding FindingOfAccuracy(const proto::Result& result) {
  const proto::Accuracy& accuracy = result.accuracy();
  const proto::Cause cause = accuracy.cause();
  const bool of_golden = accuracy.verdict() == proto::REGRESSION || cause == proto::NO_GOLDEN ||
                         cause == proto::INPUTS_CHANGED || cause == proto::REFERENCE_CHANGED;
  proto::Finding finding = MakeFinding(of_golden ? proto::Finding::GOLDEN : proto::Finding::CHECK,
                                       accuracy.verdict(), cause, accuracy.message());
  if (accuracy.verdict() == proto::XPASS) finding.set_source(proto::Finding::SKIP_LIST);
  if (accuracy.verdict() == result.verdict() && cause == result.cause()) {
    finding.set_message(result.message());
    finding.set_fails_run(result.fails_run() || result.failed_before());
  } else if (accuracy.verdict() == proto::FLAKY) {
    finding.set_fails_run(accuracy.measured_verdict() != proto::PASS && !ListedFlaky(result));
  }
  return finding;
}

// `clause` is what one gate said in a timing's message.
proto::Finding::Source SourceOfClause(std::string_view clause, const proto::Timing& timing,
                                      bool has_baseline) {
  const auto has = [&](std::string_view words) { return clause.find(words) != clause.npos; };
  if (clause.starts_with("takes ")) return proto::Finding::TIME_LIMIT;
  if (has("× the speed of ")) return proto::Finding::OTHER_KERNEL;
  if (has(" a call would be ")) return proto::Finding::PLAUSIBILITY;
  return has_baseline && timing.against().method() != proto::Against::RELATIVE
             ? proto::Finding::BASELINE_TIME
             : proto::Finding::OTHER_KERNEL;
}

void AddFindingsOfTiming(bool has_baseline, proto::Result& result) {
  constexpr std::string_view kJoint = "; and ";
  const proto::Timing& timing = result.timing();
  if (Severity(timing.verdict()) <= Severity(proto::PASS) && timing.message().empty()) return;
  for (std::string_view rest = timing.message();;) {
    const size_t end = rest.find(kJoint);
    const std::string clause(rest.substr(0, end));
    proto::Finding& finding = *result.add_findings() = MakeFinding(
        SourceOfClause(clause, timing, has_baseline), timing.verdict(), timing.cause(), clause);
    if (result.verdict() == proto::INCONCLUSIVE) finding.set_fails_run(result.fails_run());
    if (end == rest.npos) return;
    rest.remove_prefix(end + kJoint.size());
  }
}

void Recover(const proto::Results& run, proto::Result& result) {
  result.clear_findings();
  if (const proto::Verdict verdict = result.accuracy().verdict();
      verdict != proto::NOT_JUDGED && verdict != proto::PASS)
    *result.add_findings() = FindingOfAccuracy(result);
  AddFindingsOfTiming(run.has_baseline(), result);

  bool explained = result.verdict() == proto::PASS;
  for (const proto::Finding& finding : result.findings())
    explained |= finding.verdict() == result.verdict() && finding.cause() == result.cause();
  if (!explained) {
    proto::Finding::Source source =
        run.tool().empty() ? proto::Finding::CHECK : proto::Finding::OTHER_TOOL;
    if (run.has_baseline() && result.verdict() == proto::REGRESSION)
      source = proto::Finding::BASELINE;
    proto::Finding& finding = *result.add_findings() =
        MakeFinding(source, result.verdict(), result.cause(), result.message());
    finding.set_fails_run(result.fails_run() || result.failed_before());
  }
  for (proto::Finding& finding : *result.mutable_findings()) {
    finding.set_failed_before(result.failed_before() && finding.fails_run() &&
                              !IsFromBaseline(finding) && finding.verdict() != proto::INCONCLUSIVE);
  }
}

}  // namespace

void RecoverFindings(proto::Results& results) {
  for (proto::Result& result : *results.mutable_results()) {
    if (!FindingsExplain(result)) Recover(results, result);
  }
  if (results.has_baseline()) RecoverFindings(*results.mutable_baseline());
}

}  // namespace assay
