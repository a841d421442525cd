#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <utility>

#include "assay/internal/gtest_bridge.h"
#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/cli/arguments.h"
#include "runner/device/device_kind.h"
#include "runner/report/failures.h"
#include "runner/report/summary.h"
#include "runner/results/run.h"
#include "runner/verdict/account.h"
#include "runner/worker/serve.h"

namespace assay {
namespace {

using internal::TestReport;

// Tells a worker which of the test's calls to serve.
constexpr const char* kCallVariable = "ASSAY_CHECK_CALL";

Options OptionsFromFlags(const std::vector<std::string>& flags, bool own_kernels) {
  Arguments arguments = ParseArguments(flags, InstallFolder() / "bin" / "assay", own_kernels);
  if (arguments.command != Arguments::Command::kRun || arguments.reports.any() ||
      arguments.options.policy.update_goldens) {
    throw InputError(
        "inside GoogleTest, assay only runs tests; for other commands and for files, use the assay "
        "program");
  }
  if (arguments.options.shard.count > 0) {
    throw InputError(
        "--shard: GoogleTest splits its tests itself; set GTEST_TOTAL_SHARDS and "
        "GTEST_SHARD_INDEX");
  }
  if (!arguments.options.performance) arguments.options.accuracy = true;
  return std::move(arguments.options);
}

// This program with its own arguments, running only the call's test and writing no report.
Source ThisProgram(const internal::CheckCall& call) {
  Command command = {call.arguments, {fmt::format("{}={}", kCallVariable, call.number)}};
  command.arguments.at(0) = std::filesystem::read_symlink("/proc/self/exe");
  command.arguments.insert(command.arguments.end(),
                           {"--gtest_filter=" + call.test, "--gtest_repeat=1", "--gtest_output=",
                            "--gtest_also_run_disabled_tests", "--gtest_stream_result_to="});
  command.environment.insert(command.environment.end(),
                             {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
                              "TEST_PREMATURE_EXIT_FILE", "XML_OUTPUT_FILE"});
  command.folder = call.folder;
  return {call.test, "", command};
}

class Batch : public internal::TestBatch {
 public:
  explicit Batch(const std::vector<std::string>& flags)
      : options_(OptionsFromFlags(flags, /*own_kernels=*/false)),
        policy_(options_.policy),
        plan_(options_),
        all_jobs_(plan_.jobs) {
    for (const Job& job : all_jobs_) {
      for (const Test& test : job.tests) keys_.push_back(Key(test.id, test.implementation->device));
    }
  }

  std::vector<std::pair<std::string, std::string>> Names() const override {
    std::vector<std::pair<std::string, std::string>> names;
    for (std::string key : keys_) {
      // In --gtest_filter, a hyphen starts the patterns to leave out.
      std::ranges::replace(key, '-', '~');
      const size_t slash = key.find('/');
      names.emplace_back(key.substr(0, slash), key.substr(slash + 1));
    }
    return names;
  }

  TestReport Take(size_t test, const std::function<bool(size_t)>& selected) override {
    if (!results_.contains(keys_.at(test)) && stopped_.empty()) RunSelected(selected);
    if (!results_.contains(keys_[test])) return {true, false, stopped_, {}};
    const proto::Result result = std::move(results_.extract(keys_[test]).mapped());
    TestReport report = {result.fails_run() || nothing_ran_,
                         result.verdict() == proto::SKIP,
                         result.message(),
                         {{"verdict", proto::Verdict_Name(result.verdict())}}};
    if (result.has_timing())
      report.properties.emplace_back("median_ns", std::to_string(result.timing().median_ns()));
    if (nothing_ran_) report.text.insert(0, "every selected test was skipped; this one because: ");
    if (result.fails_run()) report.text = DescribeResult(result, Style());
    // GoogleTest has no verdict for a run as a whole, so the first of its tests carries it.
    if (!unchecked_.empty()) {
      report.failed = true;
      report.text = std::exchange(unchecked_, "") + report.text;
    }
    return report;
  }

 private:
  static std::string Key(const std::string& id, const std::string& device) {
    return KindOf(device).is_cpu ? id : id + "/" + device;
  }

  void RunSelected(const std::function<bool(size_t)>& selected) {
    plan_.jobs.clear();
    plan_.elsewhere.clear();
    size_t index = 0;
    for (const Job& job : all_jobs_) {
      Job chosen = job;
      chosen.tests.clear();
      Job left = chosen;
      for (const Test& test : job.tests) (selected(index++) ? chosen : left).tests.push_back(test);
      if (!left.tests.empty()) plan_.elsewhere.push_back(std::move(left));
      if (!chosen.tests.empty()) plan_.jobs.push_back(std::move(chosen));
    }
    Progress quiet;
    proto::Results results = Run(plan_, options_, policy_, quiet);
    // A filter may rightly pick skipped tests alone, as CTest does when it runs them one by one.
    nothing_ran_ = static_cast<size_t>(std::ranges::count(results.results(), proto::SKIP,
                                                          &proto::Result::verdict)) == keys_.size();
    if (results.incomplete()) stopped_ = "the run stopped: " + WhyUnusable(results);
    for (const proto::Gap& gap : results.gaps()) {
      const std::string line = "unchecked: " + gap.message() + "\n";
      std::cout << "assay: " << line;
      if (gap.fails_run()) unchecked_ += line;
    }
    for (const std::string& note : results.notes()) std::cout << "assay: " << note << "\n";
    for (proto::Result& result : *results.mutable_results())
      results_[Key(result.id(), result.device())].Swap(&result);
  }

  Options options_;
  Policy policy_;
  Plan plan_;
  std::vector<Job> all_jobs_;
  std::vector<std::string> keys_;
  std::map<std::string, proto::Result> results_;
  bool nothing_ran_ = false;
  std::string unchecked_;  // The gaps that fail the run, until a test has reported them.
  std::string stopped_;    // Why the tests that have no result never got one.
};

}  // namespace

std::shared_ptr<internal::TestBatch> internal::TestBatch::Make(
    const std::vector<std::string>& flags) {
  return IsWorker() ? nullptr : std::make_shared<Batch>(flags);
}

TestReport internal::RunCheck(const CheckCall& call, const std::vector<std::string>& flags) {
  if (IsWorker()) {
    const char* wanted = std::getenv(kCallVariable);
    if (wanted == nullptr || std::to_string(call.number) != wanted) return {};
    Serve(call.load);
  }
  TestReport report;
  try {
    Options options = OptionsFromFlags(flags, /*own_kernels=*/true);
    options.plugins.push_back(ThisProgram(call));
    options.only_source = options.plugins.back().label;
    options.other_plugins = true;
    options.repro.clear();
    const Policy policy(options.policy);
    Progress quiet;
    const proto::Results results = Run(Plan(options), options, policy, quiet);
    report.failed = ExitStatus(results) != 0;
    report.text = fmt::format("\n{}{}", Summary(results, Style()), WhyUnusable(results));
  } catch (const std::exception& error) {
    report.failed = true;
    report.text = std::string("assay: ") + error.what();
  }
  return report;
}

}  // namespace assay
