// Runs that are split among processes and GPUs, through the command line.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kSome =
    "--accuracy -k 'softmax/fused/*/3*' -k 'softmax/eigen/*/3*' -k 'relu/eigen/f32/*' ";

// A reference's last bits, and so the errors', change with where the heap puts its arrays.
std::vector<std::string> Facts(const proto::Results& results) {
  std::vector<std::string> facts;
  for (const proto::Result& result : results.results()) {
    facts.push_back(result.id() + " " + proto::Verdict_Name(result.verdict()) + " " +
                    proto::Cause_Name(result.cause()) + " " +
                    result.accuracy().reference().input_hash() + " " +
                    result.accuracy().output_hash() + " " + result.message());
  }
  return facts;
}

std::string ScriptedDriver() {
  return "LD_LIBRARY_PATH=" + ShellQuote((BuildFolder() / "tests/scripted").string()) + " ";
}

// Runs each shard, and merges. The text starts with the shards' exit statuses.
Outcome InShards(int count, const std::string& arguments, const std::string& variables = "") {
  const std::string last = std::to_string(count - 1);
  return Shell("for i in $(seq 0 " + last + "); do " + variables + AssayProgram() + " " +
               arguments + " --shard $i/" + std::to_string(count) +
               " --json 's{shard}.json' >log 2>&1; printf %s $?; done; echo\n" + AssayProgram() +
               " merge $(ls -r s*.json) --json results.json");
}

TEST(Shards, MergeToTheResultsOfOneProcess) {
  const Outcome whole = Assay(kSome);
  const Outcome merged = InShards(3, kSome);
  ASSERT_EQ(merged.status, 0) << merged.text;
  EXPECT_GT(whole.results.results_size(), 50);
  EXPECT_EQ(Facts(merged.results), Facts(whole.results));
  EXPECT_EQ(merged.results.planned(), whole.results.planned());
  EXPECT_EQ(merged.results.environments_size(), 1);
  EXPECT_FALSE(merged.results.has_shard());
}

TEST(Shards, MergeToTheSameUnderMpirun) {
  if (Shell("command -v mpirun.openmpi").status != 0) GTEST_SKIP() << "Open MPI is not installed";
  const Outcome merged =
      Shell("mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 3 " +
            AssayProgram() + " " + kSome + "--shard auto --json 's{shard}.json' && " +
            AssayProgram() + " merge s0.json s1.json s2.json --json results.json");
  ASSERT_EQ(merged.status, 0) << merged.text;
  EXPECT_EQ(Facts(merged.results), Facts(Assay(kSome).results));
}

TEST(Shards, SplitModelsToo) {
  const std::string models =
      "--accuracy --model mobilenet_v3_large --shape 1 --shape 2 -k '*/eigen/f32/*' --device cpu";
  const Outcome merged = InShards(2, models);
  EXPECT_THAT(merged.text, testing::StartsWith("00\n"));
  EXPECT_EQ(merged.results.results_size(), 2);
  EXPECT_EQ(Facts(merged.results), Facts(Assay(models).results));
}

std::vector<std::string> Listed(const std::string& arguments) {
  return Split(Trim(Shell(AssayProgram() + " list " + arguments + " 2>/dev/null").text), '\n');
}

TEST(Shards, KeepACasesKernelsTogether) {
  std::map<std::string, std::set<int>> shards;
  size_t tests = 0;
  for (const int shard : {0, 1, 2}) {
    for (const std::string& id :
         Listed("-k 'softmax/*' --device cpu --shard " + std::to_string(shard) + "/3")) {
      shards[id.substr(0, id.find(' ')).substr(id.rfind('/', id.find(' ')))].insert(shard);
      ++tests;
    }
  }
  EXPECT_EQ(tests, Listed("-k 'softmax/*' --device cpu").size());
  EXPECT_GT(tests, 3 * shards.size());
  for (const auto& [name, holders] : shards) EXPECT_EQ(holders.size(), 1) << name;
}

TEST(Shards, BalanceByCostAndNotByCount) {
  const std::string cases =
      "-k 'matmul/eigen/f32/*' --shape 8x8x8 --shape 9x9x9 --shape 1024x1024x1024 --shape 7x7x7 ";
  EXPECT_THAT(Listed(cases + "--shard 0/2"), ElementsAre(HasSubstr("1024x1024x1024")));
  EXPECT_EQ(Listed(cases + "--shard 1/2").size(), 3);
}

TEST(Shards, AnEmptyOrSkippedOneIsCleanWhileAnotherRunsATest) {
  const Outcome merged =
      InShards(3, "--accuracy --shape 64x7 --shape 2x8 --plugin " +
                      ShellQuote((BuildFolder() / "examples/rms_norm.so").string()));
  EXPECT_THAT(merged.text, testing::StartsWith("000\n"));
  EXPECT_EQ(merged.status, 0);
  EXPECT_EQ(merged.Only("*/64x7").verdict(), proto::SKIP);
  EXPECT_EQ(merged.Only("*/2x8").verdict(), proto::PASS);
}

TEST(Shards, NoneIsCleanWhenNothingRunsAnywhere) {
  const Outcome merged =
      InShards(3, Checking("erratic") + "-k '*/lacks_library/*' --shape 2x8 --shape 3x8");
  EXPECT_THAT(merged.text, testing::StartsWith("222\n"));
  EXPECT_THAT(merged.text, HasSubstr("no test ran"));
  EXPECT_EQ(merged.status, 2);
}

TEST(Shards, FailAKernelThatDeclinesEveryCaseOfTheWholeRun) {
  const std::string arguments = Checking("erratic") + "-k '*/declines/*'";
  const Outcome merged = InShards(2, arguments);
  EXPECT_THAT(merged.text, testing::StartsWith("11\n"));
  EXPECT_EQ(merged.results.results(0).cause(), proto::DECLINED_ALL);
  EXPECT_EQ(Facts(merged.results), Facts(Assay(arguments).results));
}

TEST(Shards, SpareAKernelThatTakesACaseOfAnotherShard) {
  const std::string arguments = Checking("picky") + "--case-set 1";
  const Outcome merged = InShards(3, arguments);
  EXPECT_THAT(merged.text, testing::StartsWith("000\n"));
  const auto& results = merged.results.results();
  EXPECT_LT(std::ranges::count(results, proto::PASS, &proto::Result::verdict), 3);
  EXPECT_EQ(Facts(merged.results), Facts(Assay(arguments).results));
}

TEST(Shards, ExcuseAKernelThatDeclinedEveryCaseInTheBaselineToo) {
  const std::string arguments =
      Checking("erratic") + "-k '*/declines/*' --baseline " + ShellQuote(TestPlugin("erratic"));
  const Outcome merged = InShards(2, arguments);
  const Outcome whole = Assay(arguments);
  EXPECT_EQ(merged.status, whole.status);
  EXPECT_EQ(Facts(merged.results.baseline()), Facts(whole.results.baseline()));
}

TEST(Shards, DoubtAGateOnlyIfNoneOfThemHasAnythingToCompare) {
  const std::string gate = "--performance --threshold 1000 --shape 2x8 --shape 3x8 --plugin " +
                           ShellQuote((BuildFolder() / "examples/rms_norm.so").string());
  const Outcome strangers = InShards(2, gate + " --baseline " + ShellQuote(TestPlugin("picky")));
  EXPECT_EQ(strangers.Only("*/2x8").cause(), proto::NOT_COMPARABLE);
  EXPECT_EQ(strangers.Only("*/3x8").cause(), proto::NOT_COMPARABLE);

  const TempFolder folder;
  const std::string old = ShellQuote(folder / "old.json");
  ASSERT_EQ(Shell(AssayProgram() + " " + gate + " -x '*/3x8' --json " + old).status, 0);
  EXPECT_EQ(InShards(2, gate + " --baseline " + old).Only("*/3x8").verdict(), proto::PASS);
}

TEST(Shards, DoubtAGateWhoseOldSideFailsEveryTest) {
  const TempFolder folder;
  for (const char* side : {"old", "new"}) {
    folder.Write(side + std::string("/paces"), side[0] == 'o' ? "a -100000" : "a 100000");
    std::filesystem::copy_file(TestPlugin("paced"), folder.path() / side / "acme.so");
  }
  const std::string gate = "--performance --shape 2x8 --shape 3x8 --fail-inconclusive --plugin " +
                           ShellQuote(folder / "new/acme.so") + " --baseline " +
                           ShellQuote(folder / "old");
  const Outcome merged = InShards(2, gate, ScriptedDriver());
  EXPECT_THAT(merged.text, testing::StartsWith("11\n"));
  EXPECT_EQ(merged.Only("*/2x8").cause(), proto::NOT_COMPARABLE);
  EXPECT_EQ(Facts(merged.results), Facts(InShards(1, gate, ScriptedDriver()).results));
}

TEST(Shards, DoubtAGateUnlessBothSidesRunATestOfAnother) {
  const TempFolder folder;
  const std::string plugin = ShellQuote((BuildFolder() / "examples/rms_norm.so").string());
  const std::string gate =
      "--performance --threshold 1000 --shape 2x8 --shape 3x8 --plugin " + plugin;
  const std::string old = ShellQuote(folder / "old.json");
  ASSERT_EQ(Shell(AssayProgram() + " " + gate + " -x '*/3x8' --json " + old).status, 0);
  folder.Write("lists/a.txtpb", R"(skip { test: "*/2x8" reason: "r" })");
  const std::string lists = " --skiplists " + ShellQuote(folder / "lists");
  EXPECT_EQ(InShards(2, gate + lists + " --baseline " + old).Only("*/3x8").cause(),
            proto::NOT_COMPARABLE);
}

TEST(Shards, OfOtherFlagsSkipListsOrBuildsAreForeign) {
  const TempFolder folder;
  folder.Write("lists/a.txtpb", R"(flaky { test: "relu/picky/*" reason: "r" })");
  const auto second = [&](const std::string& before, const std::string& more) {
    const std::string run =
        AssayProgram() + " --accuracy --plugin p.so --shape 1x1 --json 's{shard}.json' >log ";
    return Shell("cp " + ShellQuote(TestPlugin("picky")) + " p.so; " + run + "--shard 0/2; " +
                 before + run + "--shard 1/2 " + more + "; " + AssayProgram() + " merge s?.json");
  };
  EXPECT_EQ(second("", "-j 1").status, 0);
  EXPECT_THAT(second("", "--seed 4").text, HasSubstr("--seed is 4, not 0"));
  EXPECT_THAT(second("", "--timeout 9").text, HasSubstr("--timeout is 9, not 0"));
  EXPECT_THAT(second("", "--shape 2x2").text, HasSubstr("its run has 2 tests, not 1"));
  EXPECT_THAT(second("", "--skiplists " + ShellQuote(folder / "lists")).text,
              HasSubstr("skip lists"));
  const Outcome rebuilt = second("echo >>p.so; ", "");
  EXPECT_THAT(rebuilt.text, HasSubstr("the hash of p.so"));
  EXPECT_EQ(rebuilt.status, 2);
}

TEST(Shards, AreMergedWholeAndNotJudgedAgain) {
  for (const char* flag : {"--threshold 5", "--fail-inconclusive", "--require-goldens"})
    EXPECT_THAT(Assay(std::string("merge a.json ") + flag).text, HasSubstr("judges nothing"));
  EXPECT_THAT(Assay("merge a.json -k 'relu/*'").text, HasSubstr("no flag that selects tests"));
}

TEST(Shards, TellBazelThatTheyTookAPart) {
  const Outcome outcome = Shell(
      "GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=1 GTEST_SHARD_STATUS_FILE=seen " + AssayProgram() +
      " --accuracy -k 'relu/eigen/*' --shape 2x8 --shape 3x8 --shard auto --json results.json && "
      "test -e seen");
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_EQ(outcome.results.shard().index(), 1);
}

struct OnGpus {
  OnGpus(const std::string& variables, const std::string& arguments) {
    const TempFolder folder;
    outcome = Shell("env -u CUDA_VISIBLE_DEVICES " + ScriptedDriver() + "SCRIPTED_GPU_LOG=" +
                    ShellQuote(folder / "log") + " " + variables + " " + AssayProgram() + " " +
                    Checking("scripted") + "-k '*/scripted.plain/*' " + arguments);
    for (const std::string& gpu : Split(Trim(Contents(folder / "log")), '\n')) used.insert(gpu);
  }

  Outcome outcome;
  std::set<std::string> used;
};

TEST(Gpus, EachGetsAWorkerAndTheResultsStayTheSame) {
  const OnGpus three("SCRIPTED_GPUS=H100,H100,H100", "--json results.json");
  ASSERT_EQ(three.outcome.status, 0) << three.outcome.text;
  EXPECT_THAT(three.used, ElementsAre("0", "1", "2"));
  EXPECT_EQ(Facts(three.outcome.results), Facts(OnGpus("", "--json results.json").outcome.results));
}

TEST(Gpus, ThatAreHiddenBusyOrOfAnotherModelAreLeftOut) {
  const OnGpus some("SCRIPTED_GPUS=H100,A10,busy,H100,H100 CUDA_VISIBLE_DEVICES=4,1,2,3", "");
  EXPECT_EQ(some.outcome.status, 0);
  EXPECT_THAT(some.used, ElementsAre("3", "4"));
  EXPECT_THAT(some.outcome.text, HasSubstr("left out GPU 1: Scripted A10"));
  EXPECT_THAT(some.outcome.text, HasSubstr("left out GPU 2"));
}

TEST(Gpus, ARankTakesItsOwnAndOpensNoOther) {
  const std::string rank =
      " OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_LOCAL_RANK=1 ";
  const std::string gpus = "SCRIPTED_GPUS=busy,H100,H100,H100";
  EXPECT_THAT(OnGpus(gpus + rank, "--shard auto").used, ElementsAre("1"));
  EXPECT_THAT(OnGpus(gpus + rank + "CUDA_VISIBLE_DEVICES=0,3", "--shard auto").used,
              ElementsAre("3"));
  EXPECT_THAT(OnGpus(gpus + rank + "CUDA_VISIBLE_DEVICES=2", "--shard auto").used,
              ElementsAre("2"));
}

}  // namespace

}  // namespace assay::test
