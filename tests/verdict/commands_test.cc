#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "runner/results/import/any_results.h"
#include "runner/results/import/json.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"
#include "tests/verdict/runs.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Commands : public testing::Test {
 protected:
  Outcome Run(const std::string& arguments) const {
    return Shell("cd " + ShellQuote(folder.path().string()) + " && " + AssayProgram() + " " +
                 arguments);
  }
  Outcome Compare(const std::string& old, const std::string& now,
                  const std::string& flags = "") const {
    folder.Write("old", old);
    folder.Write("new", now);
    return Run("compare old new " + flags);
  }
  static std::string Repetitions(const std::vector<double>& times, int cpus = 4) {
    std::string entries;
    for (const double time : times) {
      entries += fmt::format(R"({}{{"name": "BM_a/8", "real_time": {}, "time_unit": "us"}})",
                             entries.empty() ? "" : ",", time);
    }
    return fmt::format(R"({{"context": {{"num_cpus": {}}}, "benchmarks": [{}]}})", cpus, entries);
  }

  TempFolder folder;
};

TEST_F(Commands, TheThresholdDecidesWithoutSamplesAndSaysSo) {
  const std::string old = "name,time (ms)\na,100\nb,100\nc,100\n";
  const std::string now = "name,time (ms)\na,105\nb,106\nc,90\n";
  const Outcome run = Compare(old, now);
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.text, HasSubstr("FAIL: 1 slower, 1 faster, 1 unchanged"));
  EXPECT_THAT(run.text, HasSubstr("no samples to judge noise by, so the --threshold of 5% alone"));
  EXPECT_EQ(Compare(old, now, "--threshold 7").status, 0);
  EXPECT_EQ(Compare(old, now, "-x 'b/*'").status, 0);
  EXPECT_EQ(Compare(old, now, "--exit-zero").status, 0);
}

TEST_F(Commands, NoisySamplesCastDoubt) {
  const std::string steady = Repetitions({100, 101, 99, 100, 100});
  EXPECT_THAT(Compare(steady, Repetitions({110, 111, 109, 110, 110})).text,
              HasSubstr("FAIL: 1 slower"));
  const std::string noisy = Repetitions({110, 140, 80, 125, 95});
  const Outcome run = Compare(steady, noisy);
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text, HasSubstr("INCONCLUSIVE: 1 inconclusive"));
  EXPECT_EQ(Compare(steady, noisy, "--fail-inconclusive").status, 1);
}

TEST_F(Commands, WhatCannotBeComparedIsNeverGreen) {
  Outcome run = Compare(Repetitions({100}), Repetitions({200}, 8));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("NOT COMPARABLE: 1 time not comparable"));
  EXPECT_THAT(run.text, HasSubstr("processor: 4 CPUs → 8 CPUs"));
  EXPECT_EQ(Compare(Repetitions({100}), Repetitions({200}, 8), "--accuracy").status, 0);

  run = Compare("name,time\na,1\n", "name,time\nb,1\n");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("no selected test in common"));
  run = Compare("name,time\na,1\n", Repetitions({1}));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("found CSV in old and Google Benchmark in new"));
}

TEST_F(Commands, ReportRepeatsTheReportsOfARunAndOfAComparison) {
  const std::string first =
      " --markdown 1.md --junit 1.xml --csv 1.csv --html 1.html --json 1.json";
  const auto expect_the_same = [&](int status) {
    const Outcome again =
        Run("report 1.json --markdown 2.md --junit 2.xml --csv 2.csv --html 2.html");
    EXPECT_EQ(again.status, status) << again.text;
    for (const std::string ending : {".md", ".xml", ".csv", ".html"}) {
      EXPECT_THAT(Contents(folder / ("1" + ending)), HasSubstr(ending == ".xml" ? "relu" : "PASS"));
      EXPECT_EQ(Contents(folder / ("1" + ending)), Contents(folder / ("2" + ending))) << ending;
    }
    return again.text;
  };
  const Outcome run = Run("--accuracy -k 'relu/eigen/*' --shape 4x8" + first);
  EXPECT_THAT(run.text, testing::EndsWith(expect_the_same(0)));

  const proto::Result known = Made("relu/b/f32/8", proto::FAIL, proto::CRASH);
  const Outcome compared = Compare(
      ResultsJson(RunOf({Made("relu/a/f32/8"), known})),
      ResultsJson(RunOf({Made("relu/a/f32/8", proto::FAIL, proto::MISMATCH), known})), first);
  EXPECT_EQ(compared.status, 1);
  EXPECT_THAT(expect_the_same(1), HasSubstr("FAIL: 1 newly broken, 1 already failing before"));
  EXPECT_THAT(Run("compare 1.json 1.json").text, HasSubstr("both the old file and the new"));
}

TEST_F(Commands, JudgesItsOwnTimesOnlyOnOneMachine) {
  const auto timed = [](double ns, const char* model) {
    proto::Results run = RunOf({Made("relu/a/f32/8")});
    run.mutable_environments(0)->set_model(model);
    proto::Timing& timing = *run.mutable_results(0)->mutable_timing();
    timing.set_verdict(proto::PASS);
    timing.set_median_ns(ns);
    return ResultsJson(run);
  };
  EXPECT_THAT(Compare(timed(100, "A"), timed(900, "A")).text, HasSubstr("FAIL: 1 slower"));
  // Nothing in these files says how the machine drifted.
  EXPECT_THAT(Compare(timed(100, "A"), timed(110, "A")).text,
              HasSubstr("INCONCLUSIVE: 1 inconclusive"));
  folder.Write("lists/a.txtpb", "threshold { test: 'relu/*' percent: 5000 reason: 'intended' }");
  EXPECT_THAT(Compare(timed(100, "A"), timed(900, "A"), "--skiplists lists").text,
              HasSubstr("PASS: 1 unchanged"));
  const Outcome run = Compare(timed(100, "A"), timed(900, "B"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("NOT COMPARABLE: 1 time not comparable"));
}

TEST_F(Commands, ABaselineExcusesWhatFailedBeforeAndNothingElse) {
  const std::string check = Checking("patterns") + "--shape 4x8 -k '*/tail/*' ";
  // A byte after the end of a shared library makes it another build with the same faults.
  folder.Write("old.so", Contents(TestPlugin("patterns")) + "\n");
  EXPECT_EQ(Run("--accuracy --plugin old.so --shape 4x8 -k '*/tail/*' --json old.json").status, 1);
  for (const std::string old : {"old.json", "old.so"}) {
    const Outcome run = Run(check + "--json new.json --baseline " + old);
    EXPECT_EQ(run.status, 0) << run.text;
    EXPECT_THAT(run.text, HasSubstr("PASS: 1 already failing before"));
  }
  EXPECT_THAT(Run("skiplist add new.json --skiplists lists --reason known").text,
              HasSubstr("1 added"));
  const Outcome run = Run(check + "-k '*/factor/*' --baseline old.json");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.text, HasSubstr("FAIL: 1 newly broken, 1 already failing before"));
}

TEST_F(Commands, CompareKeepsABrokenTimeLimit) {
  const std::string timed = "--performance --threads 1 --shape 4x8 -k 'relu/eigen/f32/*' ";
  ASSERT_EQ(Run(timed + "--json old.json").status, 0);
  folder.Write("lists/a.txtpb", "time_limit { test: 'relu/*' ms: 1e-7 reason: 'out of reach' }");
  const std::string lenient = " --threshold 10000";
  Run(timed + "--skiplists lists --json new.json --baseline " + ShellQuote(BuildFolder().string()) +
      lenient);
  // A machine may be too busy to prove that the limit is broken, but it cannot be met.
  const Outcome run = Run("compare old.json new.json --fail-inconclusive --json -" + lenient);
  EXPECT_EQ(run.status, 1) << run.text;
  EXPECT_THAT(run.text, HasSubstr("time_limit lists/a.txtpb:1 allows"));
}

TEST_F(Commands, NoBaselineExcusesAGateOrARequiredGolden) {
  for (const auto& [source, verdict, cause] :
       {std::tuple(proto::Finding::TIME_LIMIT, proto::REGRESSION, proto::SLOWER),
        {proto::Finding::OTHER_KERNEL, proto::REGRESSION, proto::SLOWER},
        {proto::Finding::GOLDEN, proto::FAIL, proto::NO_GOLDEN}}) {
    proto::Result result = Made("relu/a/f32/8");
    AddFinding(MakeFinding(source, verdict, cause, "why"), result);
    EXPECT_TRUE(Compared({result}, {result}).results(0).fails_run()) << source;
  }
}

TEST_F(Commands, ReportJoinsKindsOfHardware) {
  proto::Results run = RunOf({Made("relu/a/f32/8")});
  folder.Write("a.json", ResultsJson(run));
  run.mutable_environments(0)->set_model("Acme 2");
  folder.Write("b.json", ResultsJson(run));
  EXPECT_THAT(Run("report a.json b.json --junit -").text, HasSubstr("relu/a/f32/8 on Acme 2"));
  EXPECT_THAT(Run("report a.json a.json").text, HasSubstr("on the same hardware"));
}

proto::Results TimedRun(const std::string& day, double ns, double error) {
  proto::Result result = Made("relu/a/f32/8");
  result.mutable_timing()->set_median_ns(ns);
  for (const double share : {0.9, 1.0, 1.2}) result.mutable_timing()->add_process_ns(share * ns);
  result.mutable_accuracy()->add_outputs()->set_error(error);
  Combine(result);
  proto::Results run = RunOf({result});
  run.set_started("2027-03-" + day + "T12:00:00Z");
  return run;
}

TEST_F(Commands, ReportDrawsSeveralRunsInTheOrderOfTime) {
  folder.Write("a.json", ResultsJson(TimedRun("03", 2000, 0.5)));
  proto::Results first = TimedRun("01", 1000, 0.25);
  *first.add_results() = Made("relu/gone/f32/8");
  folder.Write("b.json", ResultsJson(first));
  folder.Write("c.json", ResultsJson(TimedRun("02", 1000, 0.25)));
  const Outcome run = Run("report a.json b.json c.json --json all.json --html all.html");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text, testing::ContainsRegex("▁▁█ +1.00 µs → 2.00 µs +▁▁█ +0.25 → 0.5"));
  EXPECT_THAT(run.text, HasSubstr("the latest run lacks 1 test"));
  EXPECT_THAT(Contents(folder / "all.html"), HasSubstr(R"("history":[{"run":"b.json")"));
  // The joined file carries the history on.
  folder.Write("d.json", ResultsJson(TimedRun("04", 1000, 0.25)));
  EXPECT_THAT(Run("report all.json d.json --markdown -").text, HasSubstr("▁▁█▁"));
  EXPECT_THAT(Run("report all.json c.json").text, HasSubstr(" ▁▁█ "));
}

TEST_F(Commands, TimesAreWrittenForOtherTools) {
  proto::Results run = TimedRun("01", 1000, 0.25);
  *run.add_results() = Made("relu/untimed/f32/8");
  folder.Write("a.json", ResultsJson(run));
  ASSERT_EQ(
      Run("report a.json --gbench-json g.json --bencher-json b.json --pytorch-json p.json").status,
      0);
  const proto::Results google = ReadAnyResults(folder / "g.json", {});
  ASSERT_EQ(google.results_size(), 1);
  EXPECT_EQ(google.results(0).id(), "relu/a/f32/8");
  EXPECT_EQ(google.results(0).timing().median_ns(), 1000);
  EXPECT_EQ(google.results(0).timing().sample_count(), 3);
  EXPECT_TRUE(google.results(0).counters().empty());

  const Json bencher = Json::Parse(Contents(folder / "b.json"), "b.json");
  EXPECT_EQ(bencher.Members().size(), 1);
  EXPECT_EQ(bencher["relu/a/f32/8"]["latency"]["value"].Number(), 1000);
  EXPECT_EQ(bencher["relu/a/f32/8"]["latency"]["upper_value"].Number(), 1200);

  const std::vector<Json> records = Json::Parse(Contents(folder / "p.json"), "p.json").Items();
  ASSERT_EQ(records.size(), 1);
  EXPECT_EQ(records[0]["model"]["backend"].Text(), "a");
  EXPECT_EQ(records[0]["metric"]["benchmark_values"].Items().at(1).Number(), 1);
}

TEST_F(Commands, NoReportReplacesAnInputOrAnother) {
  const std::string table = "name,time\na,1\n";
  EXPECT_THAT(Compare(table, table, "--csv ./new").text, HasSubstr("--csv would overwrite"));
  EXPECT_EQ(Contents(folder / "new"), table);
  EXPECT_THAT(Compare(table, table, "--csv x --html ./x").text,
              HasSubstr("--csv and --html both name"));
  EXPECT_THAT(Compare(table, table, "--csv - --json -").text,
              HasSubstr("both name standard output"));
  EXPECT_THAT(Compare(table, table, "--markdown - 2>/dev/null").text,
              testing::StartsWith("## PASS"));
}

TEST_F(Commands, AReproCommandRunsNothingFromAName) {
  const std::string name = "a'$(touch made)`touch made`; touch made #.txtpb";
  folder.Write(name, "case { op: 'relu' shape: '4x8' }");
  const Outcome run =
      Assay("--accuracy -k 'relu/eigen/f32/*' --suite " + ShellQuote(folder / name));
  ASSERT_EQ(run.status, 0) << run.text;
  const Outcome again = Shell(run.Only().repro() + "\nls");
  EXPECT_THAT(again.text, HasSubstr("1 passed"));
  EXPECT_THAT(again.text, Not(HasSubstr("made")));
}

// Files from other projects, which are not part of this one.
class RealFiles : public Commands {
 protected:
  void SetUp() override {
    const char* named = std::getenv("ASSAY_TEST_DATA");
    if (named == nullptr) GTEST_SKIP() << "set ASSAY_TEST_DATA to the folder of these files";
    data = std::filesystem::absolute(named);
  }
  Outcome Real(const char* old, const char* now) const {
    return Run("compare " + ShellQuote((data / old).string()) + " " +
               ShellQuote((data / now).string()));
  }

  std::filesystem::path data;
};

TEST_F(RealFiles, TorchBench) {
  const Outcome run = Real("torchbench_before.csv", "torchbench_after.csv");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(
      run.text,
      HasSubstr("FAIL: 16 newly broken, 20 slower, 48 counters changed, 27 fixed, 50 faster\n"));
  EXPECT_THAT(run.text, HasSubstr("(4 changed, 28 lost, 16 gained)"));
}

TEST_F(RealFiles, OneCommitRunTwiceUnderNvbench) {
  const Outcome run = Real("nvbench_ref.json", "nvbench_cmp.json");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text, HasSubstr("PASS: 88 unchanged\n"));
}

TEST_F(RealFiles, GoogleBenchmark) {
  EXPECT_THAT(Real("gbench_dtoa_epyc_7c13.json", "gbench_dtoa_epyc_genoa.json").text,
              HasSubstr("NOT COMPARABLE: 234 times not comparable;"));
  const Outcome old =
      Assay("report " + ShellQuote((data / "gbench_cuda_memcpy_reps5_0-0.json").string()));
  const proto::Timing& timing = old.Only("*Pinned/8/0/0/*").timing();
  EXPECT_EQ(timing.sample_count(), 5);
  EXPECT_NEAR(timing.median_ns(), 15257.35, 0.01);
}

TEST_F(RealFiles, PytestBenchmark) {
  const Outcome run = Real("pytest_benchmark_0003.json", "pytest_benchmark_0004.json");
  EXPECT_THAT(run.text, HasSubstr("PASS: 1 unchanged\n"));
  EXPECT_THAT(run.text, HasSubstr("no raw samples"));
}

}  // namespace

}  // namespace assay::test
