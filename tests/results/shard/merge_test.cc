// Choosing a shard and joining shards, without running anything.
#include "runner/results/merge.h"

#include <gmock/gmock.h>

#include <map>

#include "runner/plan/shard_choice.h"
#include "tests/support/refusal.h"

namespace assay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ShardChoice Auto(const std::map<std::string, std::string>& variables) {
  return ChooseShard("auto", [&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  });
}

std::string Part(const ShardChoice& shard) {
  return std::to_string(shard.index) + "/" + std::to_string(shard.count) +
         (shard.local_rank ? " local " + std::to_string(*shard.local_rank) : "");
}

TEST(ChooseShard, CountsFromZeroAndRefusesAnythingElse) {
  EXPECT_EQ(Part(ChooseShard("3/4", {})), "3/4");
  EXPECT_THAT(Refusal([] { ChooseShard("4/4", {}); }), HasSubstr("expected 0/4 to 3/4"));
  for (const char* text : {"", "1", "/2", "0/0", "-1/2", "1/2/3", "1.5/2", "0/99999999999", "a/b"})
    EXPECT_THAT(Refusal([&] { ChooseShard(text, {}); }), HasSubstr("expected auto, or I/N"))
        << text;
}

TEST(ChooseShard, ReadsEachLauncher) {
  EXPECT_EQ(Part(Auto({})), "0/1");
  EXPECT_EQ(Part(Auto({{"GTEST_SHARD_INDEX", "2"}, {"GTEST_TOTAL_SHARDS", "5"}})), "2/5");
  EXPECT_EQ(Part(Auto({{"SLURM_PROCID", "5"},
                       {"SLURM_NTASKS", "8"},
                       {"SLURM_STEP_NUM_TASKS", "6"},
                       {"SLURM_LOCALID", "1"}})),
            "5/6 local 1");
  EXPECT_EQ(Part(Auto({{"SLURM_ARRAY_TASK_ID", "7"},
                       {"SLURM_ARRAY_TASK_MIN", "1"},
                       {"SLURM_ARRAY_TASK_MAX", "10"},
                       {"SLURM_ARRAY_TASK_STEP", "3"},
                       {"SLURM_ARRAY_TASK_COUNT", "4"}})),
            "2/4");
}

TEST(ChooseShard, ABatchScriptThatStartsNoStepRunsEverything) {
  EXPECT_EQ(
      Part(Auto({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}, {"SLURM_JOB_NODELIST", "n1"}})),
      "0/1");
}

TEST(ChooseShard, ARankThatIsAloneOnItsMachineKeepsEveryGpu) {
  EXPECT_EQ(Part(Auto({{"SLURM_PROCID", "1"},
                       {"SLURM_STEP_NUM_TASKS", "2"},
                       {"SLURM_STEP_NUM_NODES", "2"},
                       {"SLURM_LOCALID", "0"}})),
            "1/2");
}

TEST(ChooseShard, MpirunOverridesSlurmsStepAndSplitsAnArraysJob) {
  EXPECT_EQ(Part(Auto({{"SLURM_ARRAY_TASK_ID", "1"},
                       {"SLURM_ARRAY_TASK_COUNT", "3"},
                       {"SLURM_PROCID", "0"},
                       {"SLURM_STEP_NUM_TASKS", "2"},
                       {"OMPI_COMM_WORLD_RANK", "3"},
                       {"OMPI_COMM_WORLD_SIZE", "4"}})),
            "7/12");
}

TEST(ChooseShard, KnowsTheRanksOfMpich) {
  const ShardChoice shard = Auto({{"PMI_RANK", "3"},
                                  {"PMI_SIZE", "4"},
                                  {"MPI_LOCALRANKID", "1"},
                                  {"SLURM_PROCID", "0"},
                                  {"SLURM_STEP_NUM_TASKS", "2"}});
  EXPECT_EQ(std::tuple(shard.index, shard.count, shard.local_rank), std::tuple(3, 4, 1));
  EXPECT_EQ(Auto({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}).index, 1);
  EXPECT_THAT(Refusal([] { Auto({{"PMI_RANK", "1"}}); }), HasSubstr("PMI_SIZE"));
}

TEST(ChooseShard, RefusesVariablesThatDoNotAddUp) {
  EXPECT_THAT(Refusal([] {
                Auto({{"GTEST_TOTAL_SHARDS", "5"}});
              }),
              HasSubstr("GTEST_SHARD_INDEX, found nothing"));
  EXPECT_THAT(Refusal([] {
                Auto({{"OMPI_COMM_WORLD_RANK", "2"}, {"OMPI_COMM_WORLD_SIZE", "2"}});
              }),
              HasSubstr("OMPI_COMM_WORLD_RANK=2 of 2"));
  EXPECT_THAT(Refusal([] {
                Auto({{"SLURM_ARRAY_TASK_ID", "0"},
                      {"SLURM_ARRAY_TASK_MAX", "9"},
                      {"SLURM_ARRAY_TASK_COUNT", "3"}});
              }),
              HasSubstr("gaps"));
}

TEST(NameForShard, GivesEachRankItsOwnFile) {
  const auto named = [](std::string file) {
    NameForShard(Auto({{"OMPI_COMM_WORLD_RANK", "1"}, {"OMPI_COMM_WORLD_SIZE", "2"}}), "--json",
                 file);
    return file;
  };
  EXPECT_EQ(named("{shard}/r{shard}.json"), "1/r1.json");
  EXPECT_EQ(named("r01.json"), "r01.json");
  EXPECT_THAT(Refusal([&] { named("h100.json"); }), HasSubstr("put {shard} in it"));
}

// Tests t0, t1 and so on, dealt out in turn.
std::vector<ShardFile> Dealt(uint32_t tests, uint32_t count) {
  std::vector<ShardFile> files(count);
  for (uint32_t index = 0; index < count; ++index) {
    files[index].name = "s" + std::to_string(index);
    proto::Results& results = files[index].results;
    results.add_environments()->set_device("cpu");
    proto::Shard& shard = *results.mutable_shard();
    shard.set_index(index);
    shard.set_count(count);
    shard.set_tests(tests);
    for (uint32_t test = index; test < tests; test += count) {
      results.add_results()->set_id("t" + std::to_string(test));
      shard.add_positions(test);
    }
    results.set_planned(results.results_size());
  }
  return files;
}

std::string Refused(const std::vector<ShardFile>& files) {
  return Refusal([&] { MergeShards(files, false); });
}

std::vector<std::string> Ids(const proto::Results& results) {
  std::vector<std::string> ids;
  for (const proto::Result& result : results.results()) ids.push_back(result.id());
  return ids;
}

TEST(MergeShards, NamesWhatIsMissingDoubledOrForeign) {
  const std::vector<ShardFile> all = Dealt(10, 6);
  EXPECT_THAT(Refused({all[4], all[1]}), HasSubstr("shards 0, 2 to 3, 5 are missing"));
  EXPECT_THAT(Refused({all[1], all[0], all[1]}), HasSubstr("shard 1/6 is given twice"));
  EXPECT_THAT(Refused({all[0], Dealt(10, 2)[1]}), HasSubstr("one of 2 shards, not of 6"));
  EXPECT_THAT(Refused({all[0], {"all", MergeShards(all, false)}}),
              HasSubstr("all: expected the results of a run with --shard"));
}

TEST(MergeShards, RefusesAFileThatLostOrRepeatsAResult) {
  std::vector<ShardFile> files = Dealt(4, 2);
  files[1].results.mutable_shard()->set_positions(0, 0);
  EXPECT_THAT(Refused(files), HasSubstr("no place of its own"));
  files[1].results.mutable_results()->RemoveLast();
  EXPECT_THAT(Refused(files), HasSubstr("s1 is damaged: expected 2 results, found 1"));
}

TEST(MergeShards, AnInterruptedShardLeavesTheRunIncomplete) {
  std::vector<ShardFile> files = Dealt(4, 2);
  files[1].results.mutable_results()->RemoveLast();
  files[1].results.mutable_shard()->mutable_positions()->RemoveLast();
  files[1].results.set_incomplete(true);
  const proto::Results merged = MergeShards(files, false);
  EXPECT_TRUE(merged.incomplete());
  EXPECT_EQ(merged.planned(), 4);
  EXPECT_THAT(Ids(merged), ElementsAre("t0", "t1", "t2"));
}

TEST(MergeShards, TakesOtherBuildsOnlyOnRequest) {
  std::vector<ShardFile> files = Dealt(4, 2);
  (*files[1].results.mutable_shard()->mutable_builds())["acme.so"] = "12";
  EXPECT_THAT(Refused(files), HasSubstr("--any-build"));
  EXPECT_THAT(MergeShards(files, true).notes(), ElementsAre(HasSubstr("different builds")));
}

TEST(MergeShards, EachResultKeepsItsHardware) {
  std::vector<ShardFile> files = Dealt(3, 3);
  for (const int i : {0, 1, 2}) {
    files[i].results.mutable_environments(0)->set_model(i == 1 ? "a" : "b");
    files[i].results.mutable_environments(0)->set_most_jobs(i);
  }
  const proto::Results merged = MergeShards(files, false);
  ASSERT_EQ(merged.environments_size(), 2);
  for (const int i : {0, 1, 2})
    EXPECT_EQ(merged.environments(merged.results(i).environment()).model(), i == 1 ? "a" : "b");
}

TEST(MergeShards, JoinsTheBaselines) {
  std::vector<ShardFile> files = Dealt(3, 2);
  for (ShardFile& file : files) {
    proto::Results old = file.results;
    old.add_results()->set_id("removed");
    old.set_label("old.so");
    *file.results.mutable_baseline() = old;
  }
  const proto::Results baseline = MergeShards(files, false).baseline();
  EXPECT_THAT(Ids(baseline), ElementsAre("t0", "t1", "t2", "removed"));
  EXPECT_EQ(baseline.label(), "old.so");
  EXPECT_EQ(baseline.environments_size(), 1);
}

TEST(MergeShards, RestoresTheOrderOfAHundredThousand) {
  const proto::Results merged = MergeShards(Dealt(100000, 1000), false);
  ASSERT_EQ(merged.results_size(), 100000);
  for (int i = 0; i < merged.results_size(); ++i)
    ASSERT_EQ(merged.results(i).id(), "t" + std::to_string(i));
}

}  // namespace

}  // namespace assay::test
