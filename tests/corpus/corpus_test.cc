// Every wrong kernel of the corpus fails for its own cause, and no right one fails, with no option
// given.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using ByKernel = std::map<std::string, std::vector<proto::Result>>;

// ASSAY_CORPUS_SEEDS gives more.
int Seeds() {
  const char* seeds = std::getenv("ASSAY_CORPUS_SEEDS");
  return seeds == nullptr ? 2 : std::stoi(seeds);
}

ByKernel RunCorpus(int seed, const std::string& selection) {
  ByKernel kernels;
  for (const proto::Result& result :
       Assay(Checking("corpus") + "--no-diagnosis --seed " + std::to_string(seed) + selection)
           .Matching("*")) {
    kernels[result.op() + "/" + result.kernel() + "/" + result.dtype()].push_back(result);
  }
  return kernels;
}

// The cause that a wrong kernel must be failed for, by its op and name.
proto::Cause ExpectedCause(const proto::Result& result) {
  static const std::map<std::string, proto::Cause> kOtherThanMismatch = {
      {"rms_norm/wrong.writes_past_end", proto::OUT_OF_BOUNDS},
      {"rms_norm/wrong.reads_past_end", proto::CRASH},
      {"rms_norm/wrong.no_rows", proto::KERNEL_ERROR},
      {"reduce_sum/wrong.atomics", proto::NONDETERMINISTIC},
      {"reduce_sum/wrong.overwrites_input", proto::INPUT_MODIFIED},
  };
  const auto found = kOtherThanMismatch.find(result.op() + "/" + result.kernel());
  return found == kOtherThanMismatch.end() ? proto::MISMATCH : found->second;
}

bool Missed(const proto::Result& result) {
  return !result.fails_run() || result.cause() != ExpectedCause(result);
}

TEST(Corpus, EveryRightKernelPasses) {
  for (int seed = 0; seed < Seeds(); ++seed) {
    // Every other seed leaves the generated cases out, which take most of the time.
    const ByKernel kernels =
        RunCorpus(seed, std::string(" -k '*/right.*'") + (seed % 2 == 1 ? " --case-set 1" : ""));
    EXPECT_GE(kernels.size(), 20);
    for (const auto& [kernel, results] : kernels) {
      for (const proto::Result& result : results) {
        // Differing bits that a kernel declares are reported, and fail nothing.
        const bool excused = result.verdict() == proto::FLAKY ||
                             result.cause() == proto::DECLINED || result.cause() == proto::WEAK;
        EXPECT_TRUE(result.verdict() == proto::PASS || (excused && !result.fails_run()))
            << "seed " << seed << ": " << result.id() << ": " << result.message();
      }
      // Only loose traits or an estimate may leave a listed case weak, and seldom.
      const bool loose = !results[0].loose_traits().empty() || results[0].user_op();
      const auto count = [&](bool listed, bool only_weak) {
        return std::ranges::count_if(results, [&](const proto::Result& result) {
          return (result.origin() == proto::NAMED) == listed &&
                 (!only_weak || result.cause() == proto::WEAK);
        });
      };
      EXPECT_LE(count(true, true), loose ? count(true, false) / 6 : 0)
          << "seed " << seed << ": " << kernel;
      // Generated cases are smaller, and so weak more often for coarse arithmetic.
      EXPECT_LE(count(false, true), count(false, false) / (loose ? 3 : 100))
          << "seed " << seed << ": " << kernel;
    }
  }
}

std::set<std::string> WrongKernels() {
  std::set<std::string> kernels;
  const std::string listed = Shell(AssayProgram() + " list --case-set 1 -k '*/wrong.*' --plugin " +
                                   ShellQuote(TestPlugin("corpus")) + " 2>/dev/null")
                                 .text;
  for (const std::string& id : Split(Trim(listed), '\n'))
    kernels.insert(id.substr(0, id.rfind('/')));
  return kernels;
}

// Failing tests are slow, so a kernel gets all its cases only if its first failures have other
// causes.
TEST(Corpus, EveryWrongKernelFails) {
  const std::set<std::string> kernels = WrongKernels();
  EXPECT_GE(kernels.size(), 40);
  for (int seed = 0; seed < Seeds(); ++seed) {
    for (const std::string& kernel : kernels) {
      const auto caught = [&](const std::string& flags) {
        return !std::ranges::all_of(
            RunCorpus(seed, " -k " + ShellQuote(kernel + "/*") + flags).at(kernel), Missed);
      };
      EXPECT_TRUE(caught(" --max-failures 2") || caught(""))
          << "seed " << seed << ": " << kernel << " was not caught for the expected cause";
    }
  }
}

}  // namespace

}  // namespace assay::test
