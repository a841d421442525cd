// Every wrong kernel of the corpus fails for its own cause, and no right one fails, with no option
// given.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using ByKernel = std::map<std::string, std::vector<proto::Result>>;

// ASSAY_CORPUS_SEEDS=20 gives the figure in docs/accuracy.md.
int Seeds() {
  const char* seeds = std::getenv("ASSAY_CORPUS_SEEDS");
  return seeds == nullptr ? 2 : std::stoi(seeds);
}

ByKernel RunCorpus(int seed, const std::string& selection) {
  ByKernel kernels;
  for (const proto::Result& result :
       Assay(Checking("corpus") + "--seed " + std::to_string(seed) + selection).Matching("*")) {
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
    const ByKernel kernels = RunCorpus(seed, " -k '*/right.*'");
    EXPECT_GE(kernels.size(), 20);
    for (const auto& [kernel, results] : kernels) {
      for (const proto::Result& result : results) {
        // Differing bits that a kernel declares are reported, and fail nothing.
        const bool excused = result.verdict() == proto::FLAKY ||
                             result.cause() == proto::DECLINED || result.cause() == proto::WEAK;
        EXPECT_TRUE(result.verdict() == proto::PASS || (excused && !result.fails_run()))
            << "seed " << seed << ": " << result.id() << ": " << result.message();
      }
      // Only loose traits or an estimate may leave a case weak, and seldom.
      const bool loose = !results[0].loose_traits().empty() || results[0].user_op();
      EXPECT_LE(std::ranges::count(results, proto::WEAK, &proto::Result::cause),
                loose ? results.size() / 6 : 0)
          << "seed " << seed << ": " << kernel;
    }
  }
}

// Failing tests are slow, so later seeds start with a few of the cases that failed on the first.
TEST(Corpus, EveryWrongKernelFails) {
  std::string selection = " -k '*/wrong.*'";
  size_t count = 40;
  for (int seed = 0; seed < Seeds(); ++seed) {
    ByKernel kernels = RunCorpus(seed, selection);
    EXPECT_GE(kernels.size(), count);
    count = kernels.size();
    if (seed == 0) selection.clear();
    for (auto& [kernel, results] : kernels) {
      if (seed > 0 && std::ranges::all_of(results, Missed))
        results = RunCorpus(seed, " -k " + ShellQuote(kernel + "/*")).at(kernel);
      std::erase_if(results, Missed);
      EXPECT_FALSE(results.empty())
          << "seed " << seed << ": " << kernel << " was not caught for the expected cause";
      const size_t step = 1 + results.size() / 6;
      for (size_t i = 0; seed == 0 && i < results.size(); i += step)
        selection += " -k " + ShellQuote(results[i].id());
    }
  }
}

}  // namespace

}  // namespace assay::test
