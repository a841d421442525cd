#include "runner/base/case_name.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "runner/base/error.h"

namespace assay::test {
namespace {

std::string Renamed(const std::string& text) {
  proto::Op op;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
      id: "op" shape_format: "MxN"
      operands { name: "x" } operands { name: "bias" optional: true } operands { name: "y" output: true }
      defaults { name: "epsilon" real: 9.999999747378752e-06 } defaults { name: "causal" flag: false }
      defaults { name: "strides" integers { dims: [1, 1] } } defaults { name: "groups" integer: 1 })",
                                                            &op));
  try {
    return CaseName(op, ParseCase(op, text));
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(CaseName, ReadsBackAsItself) {
  for (const char* name :
       {"33x768", "0x1-offset", "3x4-epsilon=1e-06-causal-strides=2x1-groups=-3-bias-bias=nan",
        "3x4-epsilon=-0.5-bias=1x4-tiny", "3x4-bias=scalar"}) {
    EXPECT_EQ(Renamed(name), name);
  }
}

TEST(CaseName, ComesFromContentAlone) {
  EXPECT_EQ(Renamed("3X4-Offset-causal=TRUE-epsilon=0.001"), "3x4-epsilon=0.001-causal-offset");
  EXPECT_EQ(Renamed(" 3 × 4-epsilon=1e-5-causal=false-strides=1,1"), "3x4");
}

TEST(CaseName, SaysWhatIsWrong) {
  for (const auto& [text, message] : {std::pair{"", "expected MxN"},
                                      {"3x", "expected MxN"},
                                      {"3.5x4", "found `3.5x4`"},
                                      {"99999999999999999999x1", "expected MxN"},
                                      {"3x4-epsilom=1", "did you mean `epsilon`?"},
                                      {"3x4-epsilon=nan", "expected a number"},
                                      {"3x4-causal=maybe", "expected true or false"},
                                      {"3x4-groups=2-groups=3", "twice"},
                                      {"3x4-tiny-large", "expected one recipe"}}) {
    EXPECT_THAT(Renamed(text), testing::HasSubstr(message));
  }
}

}  // namespace

}  // namespace assay::test
