#include "runner/verdict/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runner/verdict/accuracy_verdict.h"

namespace assay {
namespace {

struct Outcome {
  proto::Verdict verdict = proto::NOT_JUDGED;
  proto::Cause cause = proto::NONE;
  std::string message;
  bool fails_run = false;
};

// Anything that fails the run is worse than anything that does not.
void KeepWorse(Outcome& worst, Outcome other) {
  constexpr std::array kBestFirst = {proto::NOT_JUDGED,   proto::SKIP,       proto::PASS,
                                     proto::INCONCLUSIVE, proto::XPASS,      proto::FLAKY,
                                     proto::XFAIL,        proto::REGRESSION, proto::FAIL};
  const auto rank = [&](const Outcome& finding) {
    return std::pair(finding.fails_run, std::ranges::find(kBestFirst, finding.verdict));
  };
  if (rank(other) > rank(worst)) worst = std::move(other);
}

void AddNote(const std::string& note, proto::Result& result) {
  if (std::ranges::find(result.notes(), note) == result.notes().end()) result.add_notes(note);
}

std::string Why(const Entry& entry) {
  return fmt::format("{}: {}", entry.Name(), entry.fields.reason());
}

// Decides whether a measured verdict is excused.
Outcome Weigh(Outcome finding, const PolicyOptions& options, const Applied& applied,
              proto::Result& result) {
  const Entry* xfail = applied[Entry::kXfail];
  const Entry* flaky = applied[Entry::kFlaky];
  if (finding.verdict == proto::FAIL) {
    finding.fails_run = xfail == nullptr || !xfail->Covers(finding.cause);
    if (!finding.fails_run) {
      finding.verdict = proto::XFAIL;
      AddNote(Why(*xfail), result);
    } else if (xfail != nullptr) {
      AddNote(fmt::format("{} does not cover {}", xfail->Name(), proto::Cause_Name(finding.cause)),
              result);
    }
  } else if (finding.verdict == proto::FLAKY) {
    finding.fails_run = flaky == nullptr;
    if (flaky != nullptr) AddNote(Why(*flaky), result);
  } else {
    finding.fails_run = finding.verdict == proto::REGRESSION ||
                        (finding.verdict == proto::INCONCLUSIVE && options.fail_inconclusive);
  }
  return finding;
}

Outcome DeclaredFlake(const proto::Accuracy& accuracy) {
  if (accuracy.measured_verdict() != proto::PASS) return {};
  for (const proto::OutputAccuracy& output : accuracy.outputs()) {
    if (!output.may_differ() || output.differing() == 0) continue;
    return {proto::FLAKY, proto::NONDETERMINISTIC,
            fmt::format("the bits of {} differ between runs, as the kernel declares; every run was "
                        "within the limits",
                        output.name())};
  }
  return {};
}

// NOT_JUDGED for a difference that fails nothing.
proto::Verdict VerdictOf(proto::Cause difference, const PolicyOptions& options) {
  if (options.update_goldens) return proto::NOT_JUDGED;
  switch (difference) {
    case proto::NO_GOLDEN:
      return options.require_goldens ? proto::FAIL : proto::NOT_JUDGED;
    case proto::BITS_CHANGED:
      return options.bitwise ? proto::REGRESSION : proto::NOT_JUDGED;
    case proto::ERROR_GREW:
    case proto::DECLINED:
      return proto::REGRESSION;
    default:
      return proto::FAIL;
  }
}

}  // namespace

void JudgeResult(const PolicyOptions& options, const Applied& applied,
                 const std::vector<GoldenDifference>& differences, proto::Result& result) {
  proto::Accuracy& accuracy = *result.mutable_accuracy();
  const proto::Timing& timing = result.timing();

  Outcome worst =
      Weigh({accuracy.measured_verdict(), accuracy.measured_cause(), accuracy.message()}, options,
            applied, result);
  KeepWorse(worst, DeclaredFlake(accuracy));
  for (const auto& [cause, message, excused] : differences) {
    const proto::Verdict verdict = excused ? proto::NOT_JUDGED : VerdictOf(cause, options);
    if (verdict != proto::NOT_JUDGED) KeepWorse(worst, {verdict, cause, message, true});
    if (worst.cause != cause && (cause != proto::NO_GOLDEN || excused)) AddNote(message, result);
  }
  const Entry* xfail = applied[Entry::kXfail];
  // An empty output cannot mismatch, so its pass says nothing about a listed mismatch.
  const bool vacuous =
      xfail != nullptr && xfail->Covers(proto::MISMATCH) && HasEmptyOutputs(accuracy);
  if (xfail != nullptr && xfail->strict() && !vacuous && PassedReference(accuracy)) {
    KeepWorse(worst, {proto::XPASS, proto::NONE,
                      fmt::format("passed, but {} lists it as failing ({}); remove or narrow the "
                                  "entry",
                                  xfail->place.Name(), xfail->fields.reason()),
                      true});
  }
  accuracy.set_verdict(worst.verdict);
  accuracy.set_cause(worst.cause);
  // What was measured stays as it is, so that the result can be judged again.
  if (accuracy.measured_verdict() == proto::PASS) accuracy.set_message(worst.message);

  KeepWorse(worst,
            Weigh({timing.verdict(), timing.cause(), timing.message()}, options, applied, result));
  result.set_verdict(worst.verdict);
  result.set_cause(worst.cause);
  result.set_message(worst.message);
  result.set_fails_run(worst.fails_run);
}

}  // namespace assay
