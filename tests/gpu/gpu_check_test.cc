// tools/gpu-check, in a bundle of stand-ins. The runner's own command line takes each step's flags.
#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

namespace fs = std::filesystem;

// It lists the tests that a step selects. Under --sanitize it runs on the scripted GPU.
constexpr const char* kAssay = R"sh(#!/bin/bash
if [[ $1 == --version ]]; then exec "$REAL" "$1"; fi
if [[ $* == *--sanitize* ]]; then
  LD_LIBRARY_PATH=$BUILD/tests/scripted exec "$REAL" "$@"
fi
echo '{"cudnn": "9"}' >"$4"
# The steps of Python need an interpreter, and the next line fails one on request.
if [[ $* == *--python* ]]; then exit; fi
if [[ -n $FAILING && $* == *$FAILING* ]]; then exit 1; fi
"$REAL" list "$1" "$2" "${@:5}" | grep /
)sh";

class GpuCheck : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(TestPlugin("cuda_faults"))) GTEST_SKIP() << "this build has no CUDA toolkit";
    AddProgram("tools/gpu-check", Contents(SourceFolder() / "tools/gpu-check"));
    AddProgram("bin/assay", kAssay);
    AddProgram("tests/gpu_test", "#!/bin/sh\n");
    AddProgram("python", "#!/bin/sh\necho \"$PYTHONPATH $1\"\n");
    AddProgram("compute-sanitizer",
               "#!/bin/sh\necho Device not supported\nshift $(($# - 1))\n"
               "SCRIPTED_GPU_INIT=999 exec \"$1\"\n");
  }

  void AddProgram(const std::string& name, const std::string& text) {
    fs::permissions(folder_.Write(name, text), fs::perms::owner_all);
  }

  Outcome Run(const std::string& variables, const std::string& flags = "") {
    return Shell("cd " + ShellQuote(folder_.path().string()) + " && PATH=$PWD:$PATH REAL=" +
                 AssayProgram() + " BUILD=" + ShellQuote(BuildFolder().string()) + " " + variables +
                 " bash -o pipefail -c \"tools/gpu-check " + flags + " | tr -s ' '\"");
  }

 private:
  TempFolder folder_;
};

TEST_F(GpuCheck, RunsItsStepsInOrderAndLeavesOutASanitizerThatRefusesTheGpu) {
  const Outcome outcome = Run("ASSAY_PYTHON=./python");
  std::string expected;
  for (const std::string step : {"probe", "faults", "check", "triton", "gate", "accuracy", "model",
                                 "torch", "cudnn", "bandwidth", "graph"}) {
    expected += step + " passed [^\n]*\n";
  }
  EXPECT_THAT(outcome.text,
              testing::ContainsRegex(expected + "sanitize left out [^\n]*Device not"));
  EXPECT_THAT(outcome.text, testing::ContainsRegex("share/assay/python.* .*/tests/gpu/checks.py"));
  EXPECT_EQ(outcome.status, 0);
}

TEST_F(GpuCheck, RunsOnlyTheNamedSteps) {
  EXPECT_THAT(Run("ASSAY_PYTHON=./python", "--only graph,gate").text,
              testing::MatchesRegex("probe [^\n]*\ngate [^\n]*\ngraph [^\n]*\nWrote.*"));
  const Outcome misspelt = Run("", "--only gate,grap");
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.text, testing::HasSubstr("expected some of faults,"));
}

TEST_F(GpuCheck, FailsIfANamedStepIsLeftOut) {
  EXPECT_EQ(Run("ASSAY_PYTHON=./python", "--only sanitize").status, 1);
}

TEST_F(GpuCheck, GoesOnAfterAFailedStepAndWithoutPython) {
  const Outcome outcome = Run("ASSAY_PYTHON=false FAILING=resnet50");
  EXPECT_THAT(outcome.text, testing::ContainsRegex("python left out.*model FAILED.*graph passed"));
  EXPECT_EQ(outcome.status, 1);
}

}  // namespace
}  // namespace assay::test
