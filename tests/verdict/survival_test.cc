// Results survive what goes wrong around a run, and no kernel is blamed for it.
#include "runner/results/result_file.h"
#include "tests/verdict/ci_job.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

using Survival = CiJob;

TEST_F(Survival, AFailedDumpKeepsTheResults) {
  folder.Write("dump/relu", "");
  EXPECT_EQ(Check("NEW=wrong", "--dump dump --json r.json"), 2);
  EXPECT_THAT(text, HasSubstr("--dump: cannot write"));
  EXPECT_EQ(ReadResults(folder / "r.json").results_size(), 6);
  EXPECT_EQ(Run("", "report r.json"), 1);
}

TEST_F(Survival, AClosedLogKeepsTheResults) {
  // Descriptor 4 is a pipe whose only reader has been closed.
  EXPECT_EQ(Check("mkfifo log && exec 3<>log 4>log 3<&- &&", "--json r.json >&4 2>&4"), 141);
  EXPECT_EQ(Run("", "report r.json"), 0) << text;
}

TEST_F(Survival, AShardThatIsRefusedLeavesNothingToMerge) {
  const std::string shard = "--shard 0/1 --json 's{shard}.json' ";
  for (const char* mistake : {"--plugin absent.so", "--thresold 5", "--baseline ''"}) {
    ASSERT_EQ(Check("", shard), 0);
    EXPECT_FALSE(std::filesystem::exists(folder / "s0.json.earlier"));
    EXPECT_EQ(Check("", shard + mistake), 2);
    EXPECT_EQ(Run("", "merge s0.json"), 2) << mistake;
    EXPECT_EQ(Run("", "merge s0.json.earlier"), 0) << text;
  }
}

TEST_F(Survival, ALowLimitIsNamedAndBlamedOnNoKernel) {
  int refused = 0;
  for (int files = 6; files < 30; ++files) {
    const int status = Check("ulimit -n " + std::to_string(files) + " &&");
    if (status == 0) continue;
    ++refused;
    EXPECT_EQ(status, 2) << text;
    EXPECT_THAT(text, HasSubstr("ulimit -n"));
  }
  EXPECT_GT(refused, 3);
  // In blocks of 512 bytes. At the larger limit the inputs fit, and two runs' outputs do not.
  for (const std::string blocks : {"100", "3000"}) {
    EXPECT_EQ(Check("ulimit -f " + blocks + " &&", "--shape 512x512 --json r.json"), 2) << text;
    EXPECT_THAT(text, HasSubstr("ulimit -f"));
    EXPECT_THAT(text, testing::Not(HasSubstr("CRASH")));
    EXPECT_TRUE(ReadResults(folder / "r.json").incomplete());
  }
}

TEST_F(Survival, APathNeedNotBeUtf8) {
  const std::string plugin = folder.Write("caf\xe9/new.so", Contents(folder / "new.so"));
  EXPECT_EQ(
      Run("NEW=wrong", kCheck + ("--json r.json --dump 'caf\xe9' --plugin " + ShellQuote(plugin))),
      1);
  EXPECT_THAT(text, testing::Not(HasSubstr("protobuf")));
  EXPECT_TRUE(std::filesystem::exists(folder / "caf\xe9/relu/acme/f32/4x8/x.npy"));
  EXPECT_EQ(Run("", "report r.json"), 1);
}

TEST_F(Survival, ACommandThatRunsNoTestEndsOnSigterm) {
  // It would wait for ever to open a pipe that has no writer.
  EXPECT_EQ(Run("mkfifo in && timeout --preserve-status -k 60 0.5", "skiplist check in"), 143);
}

TEST_F(Survival, ItsOwnTablesCanBeCompared) {
  ASSERT_EQ(Check("", "--csv old.csv"), 0);
  ASSERT_EQ(Check("NEW=wrong", "--csv new.csv"), 1);
  EXPECT_EQ(Run("", "compare new.csv old.csv"), 0) << text;
  EXPECT_EQ(Run("", "compare old.csv new.csv"), 1);
  folder.Write("lines.csv", "name,\"latency\n(ms)\"\n\"a\nb\",1\n");
  ASSERT_EQ(Run("", "compare lines.csv lines.csv --json c.json"), 0);
  EXPECT_EQ(Run("", "report c.json"), 0) << text;
}

}  // namespace
}  // namespace assay::test
