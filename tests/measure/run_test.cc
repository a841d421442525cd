#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <map>

#include "runner/measure/scheduler.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome Erratic(const std::string& kernel, const std::string& flags = "--shape 4x64") {
  return Assay(Checking("erratic") + "-k '*/" + kernel + "/*' " + flags);
}

TEST(JobQueue, RunsTogetherOnlyWhatFitsTogether) {
  JobQueue queue({{0, 6}, {1, 3}, {2, 6}, {3, 50}}, 10);
  const JobQueue::Turn first = queue.Take().value();
  const JobQueue::Turn second = queue.Take().value();
  auto third = std::async(std::launch::async, [&] { return queue.Take().value(); });
  const std::chrono::milliseconds moment(20);
  EXPECT_EQ(third.wait_for(moment), std::future_status::timeout);
  queue.Finish(first);
  const JobQueue::Turn running = third.get();
  auto too_large = std::async(std::launch::async, [&] { return queue.Take().value(); });
  queue.Finish(running);
  EXPECT_EQ(too_large.wait_for(moment), std::future_status::timeout);
  queue.Finish(second);
  EXPECT_EQ(too_large.get().index, 3U);
  EXPECT_FALSE(queue.Take());
}

TEST(Repeats, DifferentBitsAreFlaky) {
  const Outcome run = Erratic("wobbles");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.Only().verdict(), proto::FLAKY);
  EXPECT_GT(run.Only().accuracy().outputs(0).differing(), 0);
  EXPECT_THAT(run.Only().message(), HasSubstr("of 256 elements differ between runs"));
}

TEST(Repeats, MoreOfThemFindARareDifference) {
  EXPECT_EQ(Erratic("wobbles_rarely").Only().verdict(), proto::PASS);
  EXPECT_EQ(Erratic("wobbles_rarely", "--shape 4x64 --repeat 50").Only().verdict(), proto::FLAKY);
}

TEST(Repeats, ADeclaredKernelMayDifferButMustBeRightEachTime) {
  const Outcome run = Erratic("declared_wobble");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.Only().verdict(), proto::FLAKY);
  EXPECT_EQ(run.Only().accuracy().output_hash(), "");
  EXPECT_THAT(run.text, HasSubstr("declares non-deterministic"));
  const Outcome rare = Erratic("declared_but_rarely_wrong", "--shape 4x64 --repeat 50");
  EXPECT_EQ(rare.Only().cause(), proto::MISMATCH);
  EXPECT_EQ(rare.Only().accuracy().outputs(0).run(), 40);
}

TEST(Declining, EveryCaseIsAFailure) {
  const Outcome run = Erratic("declines", "");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.results.results(0).cause(), proto::DECLINED_ALL);
}

TEST(Declining, ARunOfSkipsAloneIsNeverClean) {
  for (const char* kernel : {"declines", "lacks_library", "needs_hardware"}) {
    const Outcome run = Erratic(kernel);
    EXPECT_EQ(run.Only().verdict(), proto::SKIP) << kernel;
    EXPECT_EQ(run.status, 2) << kernel;
  }
}

TEST(Declining, AKernelForAnotherMachineIsSkipped) {
  const Outcome run = Erratic("plain", "-k '*/lacks_library/*' -k '*/needs_hardware/*'");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_THAT(run.text, HasSubstr("no libacme"));
  EXPECT_THAT(run.text, HasSubstr("needs sm>=999"));
}

TEST(Timing, ReportsOrderedTimesAndTheSpeedUp) {
  const Outcome run = Erratic("plain", "--performance --shape 64x64");
  const proto::Timing& timing = run.Only().timing();
  EXPECT_GT(timing.min_ns(), 0);
  EXPECT_LE(timing.min_ns(), timing.median_ns());
  EXPECT_LE(timing.median_ns(), timing.max_ns());
  EXPECT_EQ(timing.bytes(), 2 * 64 * 64 * 4);
  EXPECT_EQ(timing.speedup_over(), "eigen");
  EXPECT_GT(timing.speedup(), 0);
  EXPECT_THAT(run.text, testing::ContainsRegex(
                            "median +mean +min +max +speed-up +GFLOP/s +GB/s\nrelu f32 64x64\n"));
}

TEST(Timing, ChecksWhatItTimes) {
  EXPECT_EQ(Erratic("tires").status, 0);
  const Outcome run = Erratic("tires", "--performance --shape 4x64");
  EXPECT_EQ(run.Only().verdict(), proto::FAIL);
  EXPECT_FALSE(run.Only().has_timing());
  EXPECT_THAT(run.Only().message(), HasSubstr("when timed"));
}

TEST(Repro, WorksAfterShapesForSeveralOps) {
  const Outcome run =
      Assay("--accuracy -k 'matmul/eigen/f32/*' -k 'relu/eigen/f32/*' --shape 2x3x4 --shape 5");
  const Outcome again = Shell(run.Only("matmul/*").repro());
  EXPECT_EQ(again.status, 0) << again.text;
}

TEST(Determinism, VerdictsAndHashesDependOnNeitherJobsNorFilter) {
  const auto collect = [](const std::string& flags) {
    std::map<std::string, std::string> seen;
    for (const proto::Result& result :
         Assay("--accuracy --dtype bf16 " + flags).Matching("softmax/*")) {
      seen[result.id()] = proto::Verdict_Name(result.verdict()) + result.accuracy().output_hash() +
                          result.accuracy().reference().input_hash();
    }
    return seen;
  };
  const auto serial = collect("-j 1 -k 'softmax/*'");
  EXPECT_GT(serial.size(), 50);
  EXPECT_EQ(collect("-j 5 -k 'softmax/*' -k 'gelu/*'"), serial);
  for (const auto& [id, facts] : collect("-k 'softmax/*7*'")) EXPECT_EQ(facts, serial.at(id));
  EXPECT_NE(collect("-k 'softmax/*' --seed 1"), serial);
}

}  // namespace

}  // namespace assay::test
