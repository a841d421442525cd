#include <filesystem>
#include <iostream>

#include "assay/gtest.h"
#include "runner/gtest/options.h"
#include "runner/report/summary.h"
#include "runner/run/run.h"
#include "runner/worker/serve.h"

namespace assay {
namespace {

// Tells a worker which of the test's calls to serve.
constexpr const char* kCallVariable = "ASSAY_CHECK_CALL";
constexpr const char* kCallsProperty = "assay_checks";

// Counts from 1 in each run of a test.
int NumberThisCall(const testing::TestInfo& test) {
  int number = 1;
  for (int i = 0; i < test.result()->test_property_count(); ++i) {
    const testing::TestProperty& property = test.result()->GetTestProperty(i);
    if (std::string_view(property.key()) == kCallsProperty) number += std::stoi(property.value());
  }
  testing::Test::RecordProperty(kCallsProperty, number);
  return number;
}

// This program with its own arguments, running only `test` and writing no report.
Source ThisProgram(const testing::TestInfo& test, int call) {
  const std::string name = std::string(test.test_suite_name()) + "." + test.name();
  Command command = {testing::internal::GetArgvs(),
                     {std::string(kCallVariable) + "=" + std::to_string(call)}};
  command.arguments.at(0) = std::filesystem::read_symlink("/proc/self/exe");
  command.arguments.insert(command.arguments.end(),
                           {"--gtest_filter=" + name, "--gtest_repeat=1", "--gtest_output=",
                            "--gtest_also_run_disabled_tests", "--gtest_stream_result_to="});
  command.environment.insert(command.environment.end(),
                             {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
                              "TEST_PREMATURE_EXIT_FILE", "XML_OUTPUT_FILE"});
  command.folder = testing::UnitTest::GetInstance()->original_working_dir();
  return {name, "", command};
}

}  // namespace

testing::AssertionResult Check(const std::function<void(Registry&)>& fill,
                               const std::vector<std::string>& flags) {
  const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr)
    return testing::AssertionFailure() << "assay::Check must be called inside a test";
  const int call = NumberThisCall(*test);
  if (IsWorker()) {
    const char* wanted = std::getenv(kCallVariable);
    if (wanted == nullptr || std::to_string(call) != wanted) return testing::AssertionSuccess();
    Serve([&](const AssayRegistry* registry) { return internal::Load(*registry, fill); });
  }

  try {
    Options options = OptionsFromFlags(flags, /*own_kernels=*/true);
    options.plugins.push_back(ThisProgram(*test, call));
    options.only_source = options.plugins.back().label;
    options.repro.clear();
    const Policy policy(options.policy);
    Progress quiet;
    const proto::Results results = Run(Plan(options), options, policy, quiet);
    const int status = ExitStatus(results);
    return testing::AssertionResult(status == 0)
           << "\n"
           << Summary(results, Style()) << (status == 2 ? "No test ran.\n" : "");
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "assay: " << error.what();
  }
}

}  // namespace assay
