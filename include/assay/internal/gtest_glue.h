// The GoogleTest calls behind assay/gtest.h. They are compiled with the project's own GoogleTest.
#ifndef ASSAY_INTERNAL_GTEST_GLUE_H_
#define ASSAY_INTERNAL_GTEST_GLUE_H_

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "assay/internal/gtest_bridge.h"

namespace assay::internal {

class ReportedTest : public testing::Test {
 public:
  using Body = std::function<TestReport()>;

  static const testing::TestInfo* Register(const std::string& suite, const std::string& name,
                                           const Body& body) {
    return testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                                 [body]() -> testing::Test* { return new ReportedTest(body); });
  }

 private:
  explicit ReportedTest(Body body) : body_(std::move(body)) {}

  void TestBody() override {
    const TestReport report = body_();
    for (const auto& [key, value] : report.properties) RecordProperty(key, value);
    if (report.failed) GTEST_FAIL() << report.text;
    if (report.skipped) GTEST_SKIP() << report.text;
  }

  Body body_;
};

inline void RegisterBatch(const std::shared_ptr<TestBatch>& batch) {
  const auto infos = std::make_shared<std::vector<const testing::TestInfo*>>();
  for (const auto& [suite, name] : batch->Names()) {
    infos->push_back(ReportedTest::Register(suite, name, [batch, infos, test = infos->size()] {
      return batch->Take(test, [&](size_t other) { return infos->at(other)->should_run(); });
    }));
  }
}

// Counts from 1 in each run of a test.
inline int NumberThisCheck(const testing::TestInfo& test) {
  const std::string key = "assay_checks";
  int number = 1;
  for (int i = 0; i < test.result()->test_property_count(); ++i) {
    const testing::TestProperty& property = test.result()->GetTestProperty(i);
    if (property.key() == key) number += std::stoi(property.value());
  }
  testing::Test::RecordProperty(key, number);
  return number;
}

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_GTEST_GLUE_H_
