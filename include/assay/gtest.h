// The GoogleTest front. Link with assay::gtest. Flags are those of the command line, and so are
// the verdicts. docs/gtest.md says how kernels are isolated.
#ifndef ASSAY_GTEST_H_
#define ASSAY_GTEST_H_

#include <gtest/gtest.h>

#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "assay/internal/gtest_glue.h"
#include "assay/plugin.h"

namespace assay {

// Registers each test that `flags` select as a gtest named `op.kernel/dtype/case`. Call it once,
// before RUN_ALL_TESTS. Without --performance, --accuracy is implied. Bad flags register one test
// that fails with the reason.
inline void RegisterTests(const std::vector<std::string>& flags = {}) {
  try {
    if (const auto batch = internal::TestBatch::Make(flags)) internal::RegisterBatch(batch);
  } catch (const std::exception& error) {
    internal::ReportedTest::Register("assay", "plan", [why = std::string(error.what())] {
      return internal::TestReport{true, false, why, {}};
    });
  }
}

// Checks the kernels that `fill` adds, from inside a test:
//
//   EXPECT_TRUE(assay::Check([](assay::Registry& registry) { registry.Add<Packed>("acme"); }));
//
// Workers are new processes of this program that run the current test up to this call, so what
// comes before it must be safe to repeat and must make the same calls of Check.
inline testing::AssertionResult Check(const std::function<void(Registry&)>& fill,
                                      const std::vector<std::string>& flags = {}) {
  const testing::UnitTest& program = *testing::UnitTest::GetInstance();
  const testing::TestInfo* test = program.current_test_info();
  if (test == nullptr)
    return testing::AssertionFailure() << "assay::Check must be called inside a test";
  const internal::TestReport report = internal::RunCheck(
      {std::string(test->test_suite_name()) + "." + test->name(), internal::NumberThisCheck(*test),
       testing::internal::GetArgvs(), program.original_working_dir(),
       [&](const AssayRegistry* registry) { return internal::Load(*registry, fill); }},
      flags);
  return testing::AssertionResult(!report.failed) << report.text;
}

// Checks one function: EXPECT_TRUE(assay::Check("acme.fast", FastRms));
template <class F>
testing::AssertionResult Check(const std::string& name, F kernel, const Traits& traits = {},
                               const std::vector<std::string>& flags = {}) {
  return Check([&](Registry& registry) { registry.Add(name, std::move(kernel), traits); }, flags);
}

}  // namespace assay

#endif  // ASSAY_GTEST_H_
