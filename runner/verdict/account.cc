#include "runner/verdict/account.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/gap.h"
#include "runner/base/glob.h"
#include "runner/base/text.h"
#include "runner/measure/check_result.h"
#include "runner/plan/catalogue.h"
#include "runner/plan/model_case.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/pairs.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

void AddGap(proto::Gap::Kind kind, const std::string& message, proto::Results& results,
            int64_t count = 1) {
  *results.add_gaps() = MakeGap(kind, message, count);
}

bool GaveRightAnswer(const proto::Result* result) {
  return result != nullptr && !OwnVerdict(*result).skipped() && !OwnVerdict(*result).wrong();
}

// Whether the runner, and not the kernel or the user, decides that a test of this kind gives no
// evidence or does not exist.
bool IsOptional(const proto::Result& result) {
  return result.origin() == proto::FITTED || result.origin() == proto::EXPLORED ||
         result.cause() == proto::NO_REFERENCE ||
         (result.origin() == proto::GENERATED &&
          (result.cause() == proto::WEAK || result.cause() == proto::TOO_LARGE));
}

// Whether the old test ran and the new one did not, with nothing else to say so.
bool IsLost(const TestPair& pair) {
  if (pair.old == nullptr || OwnVerdict(*pair.old).skipped()) return false;
  if (IsOptional(pair.now != nullptr ? *pair.now : *pair.old)) return false;
  // A table's plain counter that is lost has changed, and --fail-on-counters decides about that.
  if (IsPlainCounter(*pair.old)) return false;
  return pair.now == nullptr ||
         (pair.now->verdict() == proto::SKIP && pair.now->cause() != proto::LISTED);
}

bool WasTimed(const TimeGate& gate, const proto::Result& old) {
  return gate.asked && gate.old_timed.contains({old.id(), old.device()});
}

void AccountForLostTests(const TimeGate& gate, const std::vector<TestPair>& pairs,
                         proto::Results& results) {
  for (const bool timed : {false, true}) {
    int64_t count = 0;
    std::string example;
    for (const TestPair& pair : pairs) {
      if (IsLost(pair) && WasTimed(gate, *pair.old) == timed && count++ == 0)
        example = pair.old->id();
    }
    if (count == 0) continue;
    AddGap(timed ? proto::Gap::LOST_TIMES : proto::Gap::LOST_TESTS,
           fmt::format("the baseline has {} that this run lacks or skips, such as {}; -x leaves "
                       "out what is meant to go",
                       Count(count, timed ? "timed test" : "test"), example),
           results, count);
  }
}

// Whether the old side has a test whose time the gate should have compared. One that the old build
// gets wrong or skips is no such test, so the first right version of a kernel passes.
bool OwesComparison(const TimeGate& gate, const TestPair& pair) {
  if (!GaveRightAnswer(pair.old)) return false;
  const bool timed = WasTimed(gate, *pair.old);
  if (IsLost(pair)) return timed || gate.old_timed.empty();
  return GaveRightAnswer(pair.now) &&
         (timed || !gate.any_timed || pair.now->timing().median_ns() > 0);
}

void AccountForTimes(const TimeGate& gate, const std::vector<TestPair>& pairs,
                     proto::Results& results) {
  const std::string& label = results.baseline().label();
  const bool compared = gate.others_compare || std::ranges::any_of(pairs, [](const TestPair& pair) {
                          return pair.now != nullptr && HasBaselineRatio(pair.now->timing());
                        });
  for (const TestPair& pair : pairs) {
    if (!GaveRightAnswer(pair.now) || pair.now->timing().cause() == proto::NOT_COMPARABLE) continue;
    proto::Result& result = *results.mutable_results(pair.index);
    if (result.timing().median_ns() > 0) {
      if (!compared) AddNotComparable(label + " has a time for none of this run's tests", result);
    } else if (GaveRightAnswer(pair.old) && WasTimed(gate, *pair.old)) {
      AddNotComparable(label + " has a time for this test, and this run has none", result);
    }
  }
  const auto owed =
      std::ranges::find_if(pairs, [&](const TestPair& pair) { return OwesComparison(gate, pair); });
  if (compared || owed == pairs.end()) return;
  AddGap(proto::Gap::NOTHING_COMPARED,
         fmt::format("the times are not comparable: {} passes tests such as {}, and none has a "
                     "time on both sides, from one machine and with the same flags; --accuracy "
                     "compares all but the times",
                     label, owed->old->id()),
         results);
}

std::string DescribePart(const proto::Results& run) {
  if (run.shard().count() > 1) {
    return fmt::format("only shard {}/{} of a run; `assay merge` joins the shards",
                       run.shard().index(), run.shard().count());
  }
  return "";
}

// Under --strict, a user's kernel owes each selected case, unless an entry, a trait or a golden
// says that it does not take it.
void DoubtTest(const proto::Result* old, proto::Result& result) {
  if (result.fails_run()) return;
  const auto doubt = [&](proto::Cause cause, const std::string& message) {
    // A doubt about a change goes when the baseline does.
    const auto source =
        cause == proto::COUNTER_CHANGED ? proto::Finding::BASELINE : proto::Finding::STRICT;
    AddFinding(MakeFinding(source, proto::INCONCLUSIVE, cause, message), result);
    if (!result.repro().empty()) result.set_repro(result.repro() + " --strict");
  };
  const proto::Accuracy& accuracy = result.accuracy();
  if (result.verdict() == proto::SKIP && result.from_user() && !accuracy.foreseen_skip() &&
      !IsOptional(result) && result.cause() != proto::LISTED &&
      accuracy.golden() != proto::Accuracy::SAME && !IsBuiltInBackend(BackendOf(result.kernel()))) {
    doubt(result.cause(),
          fmt::format("not tested: {}; --strict accepts that with a skip entry{}", result.message(),
                      result.cause() == proto::DECLINED ? ", or after --update-goldens" : ""));
  } else if (result.verdict() == proto::PASS && IsWeak(accuracy)) {
    // Only a file of the first release has a weak test that passed.
    doubt(proto::WEAK, "its limits would admit zeros, or a result that is 10% off");
  } else if (result.meaning() == proto::Result::WHOLE && old != nullptr && OnlyCounts(*old) &&
             OnlyCounts(result) &&
             old->counters().begin()->second != result.counters().begin()->second) {
    doubt(proto::COUNTER_CHANGED,
          "it changed, and may be a time or a rate; --column says what its column holds");
  }
}

}  // namespace

void AccountForBaseline(const TimeGate& gate, proto::Results& results) {
  const proto::Results& old = results.baseline();
  if (old.incomplete())
    AddGap(proto::Gap::BASELINE, old.label() + " is from a run that was interrupted", results);
  const bool same_part = old.shard().count() == results.shard().count() &&
                         old.shard().index() == results.shard().index();
  if (const std::string part = DescribePart(old); !part.empty() && !same_part)
    AddGap(proto::Gap::BASELINE, old.label() + " is " + part, results);
  if (results.incomplete()) return;
  const std::vector<TestPair> pairs = PairTests(old, results);
  AccountForLostTests(gate, pairs, results);
  if (gate.asked) AccountForTimes(gate, pairs, results);
}

bool IsFromBaseline(const proto::Gap& gap) {
  return gap.kind() == proto::Gap::NOTHING_COMPARED || gap.kind() == proto::Gap::UNCLEAR_COLUMN ||
         gap.kind() == proto::Gap::BASELINE || gap.kind() == proto::Gap::LOST_TESTS ||
         gap.kind() == proto::Gap::LOST_TIMES;
}

void AccountForSelection(const Options& options, proto::Results& results) {
  for (const std::string& text : options.keep) {
    const TestPattern pattern(text);
    if (std::ranges::none_of(results.results(), [&](const proto::Result& result) {
          return result.verdict() != proto::SKIP && pattern.Selects(result.id());
        }))
      AddGap(proto::Gap::PATTERN, "-k " + ShellQuote(text) + " matches no test that ran", results);
  }
}

void AccountForPart(proto::Results& results) {
  if (std::ranges::count(results.gaps(), proto::Gap::PART, &proto::Gap::kind) > 0) return;
  if (const std::string part = DescribePart(results); !part.empty()) {
    AddGap(proto::Gap::PART, "this is " + part, results);
  } else if (!results.incomplete() && results.planned() > std::ssize(results.results())) {
    AddGap(proto::Gap::PART,
           fmt::format("the file has only {} of its run's {}", results.results_size(),
                       Count(results.planned(), "result")),
           results);
  }
}

void ApplyStrictness(const PolicyOptions& options, proto::Results& results) {
  for (proto::Gap& gap : *results.mutable_gaps()) {
    if (SpoilsRun(gap) || options.strict ||
        (options.fail_inconclusive && gap.kind() == proto::Gap::LOST_TIMES))
      gap.set_fails_run(true);
  }
  if (!options.strict && !options.fail_inconclusive) return;
  for (const TestPair& pair : PairTests(results.baseline(), results)) {
    if (pair.now == nullptr) continue;
    proto::Result& result = *results.mutable_results(pair.index);
    if (options.strict) DoubtTest(pair.old, result);
    // The change that mends a kernel has no old time to be held against.
    const bool mended = pair.old != nullptr && !GaveRightAnswer(pair.old) &&
                        result.findings_size() == 1 && IsFromBaseline(result.findings(0));
    const bool failed = result.fails_run();
    if (options.fail_inconclusive || !mended) FailInconclusive(result);
    if (!failed && IsThinPass(result.cause()) && !result.repro().empty())
      result.set_repro(result.repro() + " --strict");
  }
}

bool SpoilsRun(const proto::Gap& gap) {
  return gap.kind() != proto::Gap::UNSTATED && gap.kind() < proto::Gap::PLUGIN;
}

std::string WhyUnusable(const proto::Results& results) {
  const auto& gaps = results.gaps();
  const auto stopped = std::ranges::find(gaps, proto::Gap::STOPPED, &proto::Gap::kind);
  if (stopped != gaps.end()) return stopped->message();
  if (results.incomplete() || std::ranges::any_of(results.results(), &proto::Result::fails_run))
    return "";
  if (!results.shard().others_run() &&
      std::ranges::count(results.results(), proto::SKIP, &proto::Result::verdict) ==
          results.results_size())
    return "no test ran: every selected test was skipped";
  const auto spoiling = std::ranges::find_if(gaps, SpoilsRun);
  return spoiling != gaps.end() ? spoiling->message() : "";
}

int ExitStatus(const proto::Results& results) {
  if (!WhyUnusable(results).empty()) return 2;
  const bool fails = results.incomplete() ||
                     std::ranges::any_of(results.results(), &proto::Result::fails_run) ||
                     std::ranges::any_of(results.gaps(), &proto::Gap::fails_run);
  return fails ? 1 : 0;
}

}  // namespace assay
