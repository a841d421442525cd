// What the GoogleTest front asks of the runner's library. No GoogleTest type crosses it, so an
// installed assay works with whichever version a project has.
#ifndef ASSAY_INTERNAL_GTEST_BRIDGE_H_
#define ASSAY_INTERNAL_GTEST_BRIDGE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "assay/abi.h"

namespace assay::internal {

struct TestReport {
  bool failed = false;
  bool skipped = false;
  std::string text;
  std::vector<std::pair<std::string, std::string>> properties;
};

// Runs all the selected tests when the first one asks, so that they share workers and references
// and run in parallel, as on the command line.
class TestBatch {
 public:
  // Null in a worker process. Throws std::exception.
  static std::shared_ptr<TestBatch> Make(const std::vector<std::string>& flags);
  virtual ~TestBatch() = default;

  // Each test's suite and name.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> Names() const = 0;
  // Tests are counted as in Names. Each result is given once, so asking again runs them again.
  virtual TestReport Take(size_t test, const std::function<bool(size_t)>& selected) = 0;
};

// A call of assay::Check, and how to reach it in a new process.
struct CheckCall {
  std::string test;
  int number = 0;  // Among the test's calls.
  std::vector<std::string> arguments;
  std::string folder;
  std::function<int32_t(const AssayRegistry*)> load;
};

// In the worker that was started for this call, it does not return.
TestReport RunCheck(const CheckCall& call, const std::vector<std::string>& flags);

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_GTEST_BRIDGE_H_
