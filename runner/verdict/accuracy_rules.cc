#include "runner/verdict/accuracy_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/causes.h"
#include "runner/measure/check_result.h"
#include "runner/verdict/findings.h"

namespace assay {
namespace {

proto::Verdict VerdictOfCheck(proto::Cause cause) {
  if (cause == proto::NONE) return proto::PASS;
  if (cause == proto::NONDETERMINISTIC) return proto::FLAKY;
  return DidNotRun(cause) ? proto::SKIP : proto::FAIL;
}

void JudgeCheck(const Listing& listing, proto::Result& result) {
  const proto::Accuracy& accuracy = result.accuracy();
  const proto::Cause cause = accuracy.measured_cause();
  if (cause == proto::NONE) return;
  proto::Finding finding =
      MakeFinding(proto::Finding::CHECK, VerdictOfCheck(cause), cause, accuracy.message());
  if (finding.fails_run() && listing.Expects(cause)) {
    const Entry& entry = WentWrong(cause) ? *listing.xfail : *listing.flaky;
    if (WentWrong(cause)) finding.set_verdict(proto::XFAIL);
    finding.set_fails_run(false);
    result.add_notes(fmt::format("{}: {}", entry.Name(), entry.fields.reason()));
  } else if (WentWrong(cause) && listing.xfail != nullptr) {
    result.add_notes(
        fmt::format("{} does not cover {}", listing.xfail->Name(), proto::Cause_Name(cause)));
  }
  AddFinding(std::move(finding), result);
}

// A pass says nothing if a wrong answer would have passed too.
void JudgeWeakness(proto::Result& result) {
  if (!WasRight(result.accuracy().measured_cause())) return;
  const auto& outputs = result.accuracy().outputs();
  const auto weak = std::ranges::find_if(outputs, &proto::OutputAccuracy::weak);
  if (weak == outputs.end()) return;
  // Nobody chose a generated case, and among hundreds a few sums cancel by chance. Such a case is
  // no evidence, and no reason for doubt either.
  const proto::Verdict verdict =
      result.origin() == proto::NAMED ? proto::INCONCLUSIVE : proto::SKIP;
  AddFinding(MakeFinding(proto::Finding::CHECK, verdict, proto::WEAK,
                         fmt::format("on these inputs, the limits of {} would admit zeros or a "
                                     "result that is 10% off",
                                     weak->name())),
             result);
}

// Nor does it say anything about rows that were not looked at.
void JudgeSample(proto::Result& result) {
  if (!WasRight(result.accuracy().measured_cause())) return;
  const auto& outputs = result.accuracy().outputs();
  const auto sampled = std::ranges::find_if(outputs, &proto::OutputAccuracy::only_sampled);
  if (sampled == outputs.end()) return;
  AddFinding(
      MakeFinding(proto::Finding::CHECK, proto::INCONCLUSIVE, proto::SAMPLED,
                  fmt::format("it is right on a sample of rows, and a wrong number elsewhere "
                              "in {} would not be seen; --check-all checks every row",
                              sampled->name())),
      result);
}

// Bits that differ as the kernel has declared are shown, and fail nothing.
void JudgeDeclaredFlake(proto::Result& result) {
  if (result.accuracy().measured_cause() != proto::NONE) return;
  for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
    if (!output.may_differ() || output.differing() == 0) continue;
    proto::Finding finding = MakeFinding(
        proto::Finding::CHECK, proto::FLAKY, proto::NONDETERMINISTIC,
        fmt::format("the bits of {} differ between runs, as the kernel declares; every run was "
                    "within the limits",
                    output.name()));
    finding.set_fails_run(false);
    return AddFinding(std::move(finding), result);
  }
}

// NOT_JUDGED for a difference that fails nothing.
proto::Verdict VerdictOfGolden(const GoldenDifference& difference, const PolicyOptions& options) {
  if (difference.excused) return proto::NOT_JUDGED;
  // An update is about to accept the difference, unless it is one that cannot be recorded.
  if (options.update_goldens && difference.cause != proto::UNAVAILABLE) {
    const bool worse = difference.cause != proto::NO_GOLDEN &&
                       (difference.cause != proto::BITS_CHANGED || options.bitwise);
    return options.strict && worse ? proto::INCONCLUSIVE : proto::NOT_JUDGED;
  }
  switch (difference.cause) {
    case proto::NO_GOLDEN:
      return options.require_goldens ? proto::FAIL : proto::NOT_JUDGED;
    case proto::BITS_CHANGED:
      return options.bitwise ? proto::REGRESSION : proto::NOT_JUDGED;
    case proto::ERROR_GREW:
    case proto::DECLINED:
    case proto::UNAVAILABLE:
      return proto::REGRESSION;
    default:
      return proto::FAIL;
  }
}

proto::Accuracy::Golden SummariseGolden(const std::vector<GoldenDifference>& differences,
                                        const proto::Accuracy& accuracy) {
  if (differences.empty()) {
    const bool compared = PassedReference(accuracy) && !accuracy.reference().input_hash().empty();
    return compared ? proto::Accuracy::SAME : proto::Accuracy::NOT_COMPARED;
  }
  if (differences[0].cause == proto::NO_GOLDEN) return proto::Accuracy::MISSING;
  if (differences[0].cause == proto::BITS_CHANGED) return proto::Accuracy::OTHER_BITS;
  return proto::Accuracy::DIFFERENT;
}

void JudgeGoldens(const Policy& policy, const Listing& listing,
                  const proto::Environment& environment, proto::Result& result) {
  // Whether a kernel takes a case does not depend on the seed.
  const bool ran = !DidNotRun(result.accuracy().measured_cause());
  if ((ran && !policy.has_golden_seed()) || result.origin() == proto::EXPLORED) return;
  const bool same_bits_expected =
      listing.flaky == nullptr && result.accuracy().measured_cause() == proto::NONE;
  const std::vector<GoldenDifference> differences =
      CompareGoldens(policy.golden_store(), environment, result, same_bits_expected);
  // An update reports for itself what was missing or different.
  if (!policy.options().update_goldens)
    result.mutable_accuracy()->set_golden(SummariseGolden(differences, result.accuracy()));
  if (Declined(result.accuracy())) {
    const auto* record = policy.golden_store().FindKernelOfAnyCpu(environment, result).record;
    if (policy.options().update_goldens || (record != nullptr && record->declined()))
      result.mutable_accuracy()->set_golden(proto::Accuracy::SAME);
  }
  for (const GoldenDifference& difference : differences) {
    const proto::Verdict verdict = VerdictOfGolden(difference, policy.options());
    if (verdict != proto::NOT_JUDGED) {
      AddFinding(MakeFinding(proto::Finding::GOLDEN, verdict, difference.cause, difference.message),
                 result);
    }
    // A difference that is not the verdict's cause becomes a note. That a test has no golden yet
    // is too common to be worth one.
    if (result.cause() != difference.cause &&
        (difference.cause != proto::NO_GOLDEN || difference.excused))
      result.add_notes(difference.message);
  }
}

void JudgeUnexpectedPass(const Entry* xfail, proto::Result& result) {
  if (xfail == nullptr || !xfail->strict() || !WasRight(result.accuracy().measured_cause())) return;
  // A pass of an empty output, or within weak limits, says nothing about a listed mismatch.
  if (xfail->Covers(proto::MISMATCH) &&
      (HasEmptyOutputs(result.accuracy()) || IsWeak(result.accuracy())))
    return;
  AddFinding(
      MakeFinding(proto::Finding::SKIP_LIST, proto::XPASS, proto::NONE,
                  fmt::format("passed, but {} lists it as failing ({}); remove or narrow the entry",
                              xfail->place.Name(), xfail->fields.reason())),
      result);
}

}  // namespace

void JudgeAccuracy(const Policy& policy, const proto::Environment& environment,
                   proto::Result& result) {
  const Listing listing = policy.Find(result.id(), environment);
  result.mutable_entries()->Assign(listing.entries.begin(), listing.entries.end());
  result.mutable_accuracy()->set_measured_verdict(
      VerdictOfCheck(result.accuracy().measured_cause()));
  Combine(result);
  JudgeCheck(listing, result);
  JudgeWeakness(result);
  JudgeSample(result);
  JudgeDeclaredFlake(result);
  JudgeGoldens(policy, listing, environment, result);
  JudgeUnexpectedPass(listing.xfail, result);
}

}  // namespace assay
