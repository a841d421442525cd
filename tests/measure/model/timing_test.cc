// Whole models under --performance.
#include <gmock/gmock.h>

#include <algorithm>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/measure/model/small_models.h"

namespace assay::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class ModelTiming : public SmallModels {
 public:
  Outcome With(const std::string& kernel, const std::string& flags = "") const {
    return Probing("--performance --model block.onnx --shape 2x8 --use rms_norm=" + kernel + " " +
                   flags);
  }
};

const proto::ModelRun::OpTime& TimeOf(const proto::Result& result, const std::string& op) {
  const auto& times = result.model().times();
  const auto found = std::ranges::find(times, op, &proto::ModelRun::OpTime::op);
  if (found == times.end()) throw std::runtime_error("no time for " + op);
  return *found;
}

// The kernel sleeps for hundreds of times as long as the rest of the model takes.
TEST_F(ModelTiming, AUseIsHeldAgainstTheModelWithoutIt) {
  const Outcome run = With("probe.slow");
  const proto::Result& result = run.Only();
  EXPECT_EQ(result.cause(), proto::SLOWER) << run.text;
  EXPECT_EQ(result.timing().against().label(), "eigen");
  EXPECT_EQ(TimeOf(result, "rms_norm").count(), 2);
  EXPECT_GT(TimeOf(result, "rms_norm").ns(), TimeOf(result, "rms_norm").old_ns());
  EXPECT_GT(TimeOf(result, "concat").old_ns(), 0);
  EXPECT_THAT(run.text, HasSubstr("time by op"));
}

TEST_F(ModelTiming, WhatIsTimedIsChecked) {
  const proto::Result result = With("probe.off_when_timed", "--threads 1").Only();
  EXPECT_EQ(result.cause(), proto::MISMATCH);
  EXPECT_THAT(result.message(), HasSubstr("when timed on 1 thread"));
}

// The last product's b changes with the inputs, which are others while the model is timed.
TEST_F(ModelTiming, AKernelIsPreparedAgainForAComputedOperand) {
  const Outcome run =
      Probing("--performance --model block.onnx --shape 2x8 --backend packed --time-budget 0.1");
  EXPECT_EQ(run.Only().verdict(), proto::PASS) << run.text;
  EXPECT_EQ(run.Only().timing().speedup_over(), "eigen");
}

TEST_F(ModelTiming, ABaselineIsTheOldPluginInTheSameModel) {
  const Outcome run =
      With("probe.right", "--threshold 1000 --baseline " + ShellQuote(TestPlugin("probes")));
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only().timing().against().method(), proto::Against::PAIRED);
  EXPECT_TRUE(run.Only().timing().against().identical_code());
  EXPECT_EQ(run.results.baseline().results(0).counters().at("nodes"),
            run.Only().counters().at("nodes"));
}

TEST_F(ModelTiming, ChangedCountersCanFailTheRun) {
  const std::string flags =
      "--accuracy --model block.onnx --shape 2x8 --use rms_norm=probe.declines_large";
  proto::Results old = Probing(flags).results;
  (*old.mutable_results(0)->mutable_counters())["fallbacks"] = 0;
  folder.Write("old.json", ResultsJson(old));
  const Outcome told = Probing(flags + " --baseline old.json");
  EXPECT_EQ(told.status, 0);
  EXPECT_THAT(told.text, HasSubstr("fallbacks"));
  EXPECT_EQ(Probing(flags + " --baseline old.json --fail-on-counters").Only().cause(),
            proto::COUNTER_CHANGED);
}

TEST_F(ModelTiming, OnAGpuTheModelIsReplayedFromAGraph) {
  // The built-in baseline is real CUDA, which the scripted driver cannot run.
  const Outcome run = Plain(
      "--performance --model chain.onnx --shape 2 --backend scripted.plain --time-budget 0.1 "
      "--plugin " +
          ShellQuote(TestPlugin("scripted")),
      "LD_LIBRARY_PATH=" + ShellQuote((BuildFolder() / "tests/scripted").string()));
  ASSERT_EQ(run.status, 0) << run.text;
  EXPECT_TRUE(run.Only().timing().graph());
  EXPECT_EQ(TimeOf(run.Only(), "relu").count(), 20);
  EXPECT_THAT(run.Only().notes(), testing::Not(Contains(HasSubstr("host"))));
}

}  // namespace

}  // namespace assay::test
