#include "runner/device/hardware.h"

#include <gmock/gmock.h>

#include <random>

#include "runner/device/cpu/cpu_identity.h"
#include "tests/support/facts.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

TEST(Hardware, CombinesNegatesAndCompares) {
  for (const char* holds : {"",
                            "SM_90",
                            "sm90",
                            "sm_90a",
                            "H100",
                            "gpu",
                            "sm>=80",
                            "sm >= 8.9",
                            "sm=90",
                            "cuda>12.9",
                            "cuda<=12",
                            "cudnn==9",
                            "cudnn!=9.2",
                            "nvidia, sm>=80 && !a100",
                            "sm_80 | sm_90",
                            "not (cpu or sm<90)",
                            "avx2 sm_80 | h100",
                            "model=*80GB*",
                            "model!=*pcie*",
                            "arch=sm_90"}) {
    EXPECT_TRUE(HardwareMatches(holds, test::H100())) << holds;
  }
  for (const char* fails : {"sm_86", "h10", "cpu", "cuda-sim", "sm>90", "cuda>12", "cuda<12.9",
                            "cublas>=1", "cublas!=1", "!h100", "avx2 (sm_80 | h100)"}) {
    EXPECT_FALSE(HardwareMatches(fails, test::H100())) << fails;
  }
  EXPECT_TRUE(HardwareMatches("x86-64 AVX2 !avx512 !sm>=80", test::Avx2Cpu()));
  EXPECT_FALSE(HardwareMatches("sm<80", test::Avx2Cpu()));
}

TEST(Hardware, KnowsEveryTagOfThisMachine) {
  const proto::Environment cpu = IdentifyCpu();
  ASSERT_FALSE(cpu.tags().empty());
  for (const std::string& tag : cpu.tags()) EXPECT_TRUE(HardwareMatches(tag, cpu)) << tag;
}

TEST(Hardware, MistakesShowEvenWhereTheRestDecides) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"h100 | nvida", "unknown hardware tag `nvida`; did you mean `nvidia`?"},
      {"cpu cdnn>=9", "did you mean `cudnn`?"},
      {"sm_80, sm_86", "write `sm_80 | sm_86`"},
      {"avx2 neon", "no device is both"},
      {"sm>=8", "such as 80 or 8.0"},
      {"cuda>=12040", "such as 12 or 12.4"},
      {"cuda>=12,4", "unknown hardware tag `4`"},
      {"sm=>80", "expected a version"},
      {"(h100", "expected `)`"},
      {"h100 |", "found its end"},
      {"h100)", "found `)`"},
      {std::string(500, '('), "at most 16 levels"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT(test::Refusal([&] { HardwareMatches(item.first, test::H100()); }),
                testing::HasSubstr(item.second));
  }
}

TEST(Hardware, IsShownInWordsThatDescribeItAgain) {
  const std::string tags = "cuda nvidia sm_90 h100 cuda=12.10 cudnn=9.1.0";
  EXPECT_EQ(DescribeHardware(test::H100()), "cuda: NVIDIA H100 80GB HBM3 (sm_90); tags: " + tags);
  EXPECT_TRUE(HardwareMatches(tags, ImagineHardware(tags).at(0)));
  const std::vector<proto::Environment> both = ImagineHardware("AVX512, A10");
  EXPECT_TRUE(HardwareMatches("cpu x86_64 avx2 !amx arch=x86_64-avx512f", both.at(0)));
  EXPECT_TRUE(HardwareMatches("nvidia a10 sm>=86 sm_86", both.at(1)));
  EXPECT_THAT(test::Refusal([] { ImagineHardware("sm>=80"); }), testing::HasSubstr("condition"));
  EXPECT_THAT(test::Refusal([] { ImagineHardware("h100 sm_80"); }), testing::HasSubstr("both"));
}

// A condition, and whether it holds for the H100.
std::pair<std::string, bool> RandomCondition(std::mt19937& random, int depth) {
  const unsigned choice = depth == 0 ? 0 : random() % 4;
  if (choice == 0) {
    const unsigned sm = 88 + random() % 5;
    const std::vector<std::pair<std::string, bool>> relations = {
        {"_", sm == 90}, {"<", 90 < sm},   {"<=", 90 <= sm},
        {">", 90 > sm},  {">=", 90 >= sm}, {"!=", sm != 90}};
    const auto& [relation, holds] = relations[random() % relations.size()];
    return {"(sm" + relation + std::to_string(sm) + ")", holds};
  }
  const auto [a, a_holds] = RandomCondition(random, depth - 1);
  if (choice == 1) return {"!" + a, !a_holds};
  const auto [b, b_holds] = RandomCondition(random, depth - 1);
  if (choice == 2) return {"(" + a + " & " + b + ")", a_holds && b_holds};
  return {"(" + a + "|" + b + ")", a_holds || b_holds};
}

TEST(Hardware, RandomConditionsFollowLogic) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto [condition, holds] = RandomCondition(random, 4);
    ASSERT_EQ(HardwareMatches(condition, test::H100()), holds) << condition;
  }
}

}  // namespace
}  // namespace assay
