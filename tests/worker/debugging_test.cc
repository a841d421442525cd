// The ways from a failure to its line: backtraces, dumps, sanitizers' reports and `assay debug`.
#include <gmock/gmock.h>

#include "runner/base/text.h"
#include "runner/worker/ipc/parent/worker.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Outcome Crashing(const std::string& kernel, const std::string& more = "") {
  return Assay(Checking("crashing") + "--no-diagnosis --shape 8 -k 'relu/" + kernel + "/*' " +
               more);
}

std::string DebugCommand(const std::string& id) {
  return AssayProgram() + " debug " + id + " --shape 1000 --plugin " +
         ShellQuote(TestPlugin("crashing"));
}

TEST(Crash, NamesItsLineAndItsCallers) {
  const Outcome outcome = Crashing("wild");
  EXPECT_THAT(outcome.Only().message(), EndsWith("(segmentation fault) at crashing.cc:10"));
  EXPECT_THAT(outcome.Only().output(), AllOf(StartsWith("#0 "), HasSubstr("Fetch"),
                                             HasSubstr("\n#1 "), Not(HasSubstr("libassay"))));
}

TEST(Crash, HasALineEvenInALibraryOrWithNoStackLeft) {
  for (const char* kernel : {"aborts", "deep"})
    EXPECT_THAT(Crashing(kernel).Only().message(), HasSubstr(" at crashing.cc:")) << kernel;
}

TEST(Crash, SavesItsInputsUnderDump) {
  const Outcome outcome =
      Shell(AssayProgram() + " " + Checking("crashing") +
            "--shape 8 -k '*/wild/*' --dump d >/dev/null 2>&1; ls d/relu/wild/f32/8");
  EXPECT_EQ(outcome.text, "x.npy\ny.reference.npy\n");
}

TEST(Crash, KeepsTheHeadOfASanitizersReport) {
  const Outcome outcome = Crashing("sanitized");
  EXPECT_THAT(outcome.Only().message(), EndsWith("heap-buffer-overflow acme.cc:19 in Relu"));
  EXPECT_THAT(outcome.text, AllOf(HasSubstr("| READ of size 4"), Not(HasSubstr("legend"))));
}

TEST(Debug, StartsGdbWhichCanRunTheTestAgain) {
  const Outcome outcome = Shell("printf 'set confirm off\\nrun\\nrun\\nbt 1\\n' | " +
                                DebugCommand("relu/wild/f32/1000"));
  const size_t first = outcome.text.find("SIGSEGV");
  ASSERT_NE(first, std::string::npos) << outcome.text;
  EXPECT_THAT(outcome.text.substr(first + 1),
              AllOf(HasSubstr("SIGSEGV"), HasSubstr("crashing.cc:10")));
  EXPECT_THAT(outcome.text, HasSubstr("did not run to its end under gdb"));
  EXPECT_EQ(outcome.status, 2);
}

TEST(Debug, GivesTheVerdictWithAllOutputAndNoTimeout) {
  const Outcome outcome =
      Shell(DebugCommand("relu/chatty/f32/1000") +
            " --timeout 0.1 -- sh -c 'echo started; sleep 0.5; exec \"$@\"' sh");
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_THAT(outcome.text, AllOf(HasSubstr("started\nelement 0\n"), HasSubstr("element 999\n"),
                                  HasSubstr("1 passed")));
  const Outcome crashed = Shell(DebugCommand("relu/wild/f32/1000") + " -- env");
  EXPECT_EQ(crashed.status, 1);
  EXPECT_THAT(crashed.text, HasSubstr("crashed with SIGSEGV"));
}

TEST(Debug, RefusesWhatIsNotOneTestOrOneProgram) {
  for (const auto& [arguments, message] : {std::pair{"'relu/*'", "expected one test"},
                                           {"relu/wild/f32/1000 --performance", "leave out"}}) {
    const Outcome outcome = Shell(DebugCommand(arguments) + " -- env");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.text, HasSubstr(message));
  }
  EXPECT_THAT(Shell(DebugCommand("relu/wild/f32/1000") + " -- no-such-tool").text,
              HasSubstr("`no-such-tool` was not found"));
}

TEST(Timeout, IsPutOffByProgressUnlessTheUserSetIt) {
  // It sends a notice of progress twelve times in three seconds, and then an empty reply.
  const std::string script =
      R"(for i in $(seq 12); do printf '\2\0\0\0\160\1' >&3; sleep 0.25; done; printf '\0\0\0\0' >&3; sleep 60)";
  const Source source = {"slow", "", {{"/bin/sh", "-c", script}, {}}};
  const Exchange exchange;
  for (const bool renewable : {true, false}) {
    const proto::Reply reply = Worker(source, exchange).Call({}, {2, 1e9, nullptr, renewable});
    EXPECT_EQ(reply.fault().cause(), renewable ? proto::NONE : proto::TIMEOUT);
  }
}

}  // namespace
}  // namespace assay::test
