#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

// A size class is a factor of 16 in the number of elements.
TEST(WeakCases, NeverCoverAnOpDtypeAndSizeClassAlone) {
  const Outcome run = Assay("--accuracy -k '*/eigen/*' -x '*-threads=*' -x '*-after=*'");
  std::map<std::string, bool> strong;
  for (const proto::Result& result : run.results.results()) {
    const auto size_class = static_cast<int>(std::log2(1 + result.elements()) / 4);
    for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
      if (output.elements() == 0) continue;
      strong[result.op() + " " + output.name() + " " + result.dtype() + " " +
             std::to_string(size_class)] |= !output.weak();
    }
  }
  EXPECT_GT(strong.size(), 300);
  for (const auto& [group, any] : strong) EXPECT_TRUE(any) << group;
}

}  // namespace
}  // namespace assay::test
