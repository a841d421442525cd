#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

struct Ending {
  const char* kernel;
  proto::Cause cause;
  const char* message;
};

void PrintTo(const Ending& ending, std::ostream* out) { *out << ending.kernel; }

class BadEnding : public testing::TestWithParam<Ending> {};

TEST_P(BadEnding, CostsOneTest) {
  const std::string timeout = GetParam().cause == proto::TIMEOUT ? " --timeout 3" : "";
  const Outcome run = Assay(Checking("unruly") +
                            "--shape 2x8 --shape 2x13 --shape 2x16 -j 1 --memory-limit 0.5 -k '*/" +
                            GetParam().kernel + "/*'" + timeout);
  EXPECT_EQ(run.status, 1);
  const proto::Result& failed = run.Only("*/2x13");
  EXPECT_EQ(failed.verdict(), proto::FAIL);
  EXPECT_EQ(failed.cause(), GetParam().cause);
  EXPECT_THAT(failed.message(), HasSubstr(GetParam().message));
  EXPECT_EQ(run.Only("*/2x8").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/2x16").verdict(), proto::PASS);
}

INSTANTIATE_TEST_SUITE_P(Worker, BadEnding,
                         testing::Values(Ending{"segfaults", proto::CRASH, "SIGSEGV"},
                                         Ending{"aborts", proto::CRASH, "SIGABRT"},
                                         Ending{"throws", proto::CRASH, "out of luck"},
                                         Ending{"exits", proto::CRASH, "exit status 0"},
                                         Ending{"hangs", proto::TIMEOUT, "within 3 s"},
                                         Ending{"chatters", proto::TIMEOUT, "within 3 s"},
                                         Ending{"hogs", proto::OUT_OF_MEMORY, "512 MiB"},
                                         Ending{"bad_alloc", proto::OUT_OF_MEMORY, "out of memory"},
                                         Ending{"overreads", proto::CRASH,
                                                "400 bytes past the end of `x`"},
                                         Ending{"errs", proto::KERNEL_ERROR, "no can do"}));

TEST(Worker, KeepsWhatACrashingKernelPrintedAsPlainText) {
  const Outcome run = Assay(Checking("unruly") + "--shape 2x13 -k '*/segfaults/*'");
  EXPECT_THAT(run.Only().output(), testing::StartsWith("last words\\x1b[2J\n#0 "));
  EXPECT_THAT(run.text, HasSubstr("| last words\\x1b[2J"));
}

// Signals a run once its kernel hangs, and prints whether the worker is gone.
Outcome SignalDuringHang(const std::string& signal) {
  return Shell("PID_FILE=pid " + AssayProgram() + " " + Checking("unruly") +
               "--json results.json --shape 2x8 --shape 2x13 -j 1 -k '*/hangs/*' &\n"
               "while [ ! -s pid ]; do sleep 0.02; done; kill -" +
               signal +
               " $!; wait $!; status=$?\n"
               "for i in $(seq 500); do grep -qs 'State:.[^Z]' /proc/$(cat pid)/status || { echo "
               "gone; break; }; "
               "sleep 0.02; done; (exit $status)");
}

TEST(Worker, ASignalStopsTheRunAndKeepsWhatFinished) {
  for (const auto& [signal, status] : {std::pair{"INT", 130}, {"TERM", 143}}) {
    const Outcome run = SignalDuringHang(signal);
    EXPECT_EQ(run.status, status);
    EXPECT_TRUE(run.results.incomplete());
    EXPECT_EQ(run.results.planned(), 2);
    EXPECT_EQ(run.Only().id(), "relu/hangs/f32/2x8");
    EXPECT_THAT(run.text, HasSubstr("Interrupted after 1 of 2 tests.\ngone"));
  }
}

TEST(Worker, DiesWithARunnerThatIsKilled) {
  EXPECT_THAT(SignalDuringHang("KILL").text, HasSubstr("gone"));
}

}  // namespace

}  // namespace assay::test
