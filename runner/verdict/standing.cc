#include "runner/verdict/standing.h"

#include "runner/policy/golden/golden_compare.h"

namespace assay {
namespace {

bool DecidedByBaseline(const proto::Result& result) {
  if (result.verdict() == proto::INCONCLUSIVE) return true;
  if (result.verdict() != proto::REGRESSION) return false;
  if (result.cause() == proto::SLOWER) return SlowerThanBaseline(result.timing());
  const proto::Accuracy& accuracy = result.accuracy();
  const bool possible = result.cause() == proto::COUNTER_CHANGED ||
                        result.cause() == proto::ERROR_GREW || result.cause() == proto::DECLINED;
  return possible &&
         !(accuracy.verdict() == proto::REGRESSION && accuracy.cause() == result.cause());
}

bool ExcusedFlake(const proto::Result& result) {
  return result.accuracy().measured_verdict() == proto::PASS || ListedFlaky(result);
}

}  // namespace

bool HasBaselineRatio(const proto::Timing& timing) {
  const proto::Against::Method method = timing.against().method();
  return timing.has_ratio() &&
         (method == proto::Against::PAIRED || method == proto::Against::STORED);
}

bool SlowerThanBaseline(const proto::Timing& timing) {
  // Otherwise a limit on the time or on the speedup is what it missed.
  const double least = timing.has_ratio_low() ? timing.ratio_low() : timing.ratio();
  return timing.verdict() == proto::REGRESSION && HasBaselineRatio(timing) && least > 1;
}

Standing OwnStanding(const proto::Results& run, const proto::Result& result) {
  if (!run.has_baseline() || !DecidedByBaseline(result)) {
    const bool fails = result.fails_run() || result.failed_before();
    return {result.verdict(), result.cause(), fails && result.verdict() != proto::INCONCLUSIVE};
  }
  const proto::Verdict verdict = result.accuracy().verdict();
  if (verdict == proto::NOT_JUDGED) return {proto::PASS, proto::NONE, false};
  return {verdict, result.accuracy().cause(),
          verdict == proto::FAIL || verdict == proto::REGRESSION || verdict == proto::XPASS ||
              (verdict == proto::FLAKY && !ExcusedFlake(result))};
}

void ForgetBaseline(proto::Results& results) {
  if (!results.has_baseline()) return;
  for (proto::Result& result : *results.mutable_results()) {
    const Standing own = OwnStanding(results, result);
    if (DecidedByBaseline(result)) result.set_message(result.accuracy().message());
    result.set_verdict(own.verdict);
    result.set_cause(own.cause);
    result.set_fails_run(own.fails);
    result.clear_failed_before();
    if (!HasBaselineRatio(result.timing()) && result.timing().cause() != proto::NOT_COMPARABLE) {
      continue;
    }
    proto::Timing& timing = *result.mutable_timing();
    if (timing.verdict() == proto::INCONCLUSIVE || SlowerThanBaseline(timing)) {
      timing.set_verdict(proto::PASS);
      timing.clear_cause();
    }
    if (timing.verdict() == proto::PASS) timing.clear_message();
    timing.clear_ratio();
    timing.clear_ratio_low();
    timing.clear_ratio_high();
    timing.clear_against();
  }
  results.clear_baseline();
}

}  // namespace assay
