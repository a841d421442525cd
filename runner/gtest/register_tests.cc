#include <algorithm>
#include <iostream>
#include <map>
#include <memory>

#include "assay/gtest.h"
#include "runner/gtest/options.h"
#include "runner/report/findings.h"
#include "runner/run/run.h"
#include "runner/worker/serve.h"

namespace assay {
namespace {

// Runs all the tests that GoogleTest has selected when the first one asks, so that they share
// workers and references and run in parallel, as on the command line.
class Batch {
 public:
  explicit Batch(const std::vector<std::string>& flags)
      : options_(OptionsFromFlags(flags)),
        policy_(options_.policy),
        plan_(options_),
        all_jobs_(plan_.jobs) {}

  const Plan& plan() const { return plan_; }
  void Link(const std::string& key, const testing::TestInfo* info) { infos_[key] = info; }
  static std::string Key(const std::string& id, const std::string& device) {
    return device == "cpu" ? id : id + "/" + device;
  }

  // Each result is given once, so --gtest_repeat runs the kernels again.
  proto::Result Take(const std::string& key) {
    if (!results_.contains(key)) RunSelected();
    return std::move(results_.extract(key).mapped());
  }
  bool nothing_ran() const { return nothing_ran_; }

 private:
  void RunSelected() {
    plan_.jobs = all_jobs_;
    for (Job& job : plan_.jobs) {
      std::erase_if(job.tests, [&](const Test& test) {
        return !infos_.at(Key(test.id, test.kernel->description.device()))->should_run();
      });
    }
    std::erase_if(plan_.jobs, [](const Job& job) { return job.tests.empty(); });
    Progress quiet;
    proto::Results results = Run(plan_, options_, policy_, quiet);
    // A filter may rightly pick skipped tests alone, as CTest does when it runs them one by one.
    nothing_ran_ =
        ExitStatus(results) == 2 && static_cast<size_t>(results.results_size()) == infos_.size();
    for (const std::string& note : results.notes()) std::cout << "assay: " << note << "\n";
    for (proto::Result& result : *results.mutable_results())
      results_[Key(result.id(), result.device())].Swap(&result);
  }

  Options options_;
  Policy policy_;
  Plan plan_;
  std::vector<Job> all_jobs_;
  std::map<std::string, const testing::TestInfo*> infos_;
  std::map<std::string, proto::Result> results_;
  bool nothing_ran_ = false;
};

class FunctionTest : public testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

const testing::TestInfo* Register(const std::string& suite, const std::string& name,
                                  const std::function<void()>& body) {
  return testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                               [body]() -> testing::Test* { return new FunctionTest(body); });
}

void Report(Batch& batch, const std::string& key) {
  const proto::Result result = batch.Take(key);
  testing::Test::RecordProperty("verdict", proto::Verdict_Name(result.verdict()));
  if (result.has_timing())
    testing::Test::RecordProperty("median_ns", std::to_string(result.timing().median_ns()));
  if (result.fails_run()) GTEST_FAIL() << DescribeResult(result, Style());
  if (batch.nothing_ran())
    GTEST_FAIL() << "every selected test was skipped; this one because: " << result.message();
  if (result.verdict() == proto::SKIP) GTEST_SKIP() << result.message();
}

}  // namespace

void RegisterTests(const std::vector<std::string>& flags) {
  if (IsWorker()) return;
  std::shared_ptr<Batch> batch;
  try {
    batch = std::make_shared<Batch>(flags);
  } catch (const std::exception& error) {
    Register("assay", "plan", [why = std::string(error.what())] { GTEST_FAIL() << why; });
    return;
  }
  for (const Job& job : batch->plan().jobs) {
    for (const Test& test : job.tests) {
      const std::string& op = job.op->description.id();
      const std::string key = Batch::Key(test.id, test.kernel->description.device());
      std::string name = key.substr(op.size() + 1);
      // In --gtest_filter, a hyphen starts the patterns to leave out.
      std::ranges::replace(name, '-', '~');
      batch->Link(key, Register(op, name, [batch, key] { Report(*batch, key); }));
    }
  }
}

}  // namespace assay
