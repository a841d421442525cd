#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

void ExpectRefused(const Outcome& run, const std::string& message) {
  EXPECT_EQ(run.status, 2) << run.text;
  EXPECT_THAT(run.text, testing::HasSubstr(message));
}

TEST(Plugin, EachFaultWhileLoadingHasItsMessage) {
  for (const auto& [how, message] : {
           std::pair{"abi", "expected plugin ABI version 1, found 99"},
           {"empty", "it registers nothing"},
           {"throw", "its registration threw: no licence"},
           {"crash",
            "while loading, it crashed with SIGABRT (aborted) at unloadable.cc:18\nIt "
            "printed:\nbad table"},
           {"hang --timeout 3", "while loading, it did not finish within 3 s"},
           {"twice", "kernel `acme` is registered twice for relu in f32 on cpu"},
           {"name", "found `a/b`"},
           {"bits", "accumulator_bits to count 8 to 53"},
           {"terms", "accumulator_terms to be 0 or more, found -1"},
           {"codes", "to read input=bits, with 4 to 16 bits, found `x=8 bits`"},
           {"quantized", "quantized_inputs names `y`, which is no input of relu"},
           {"repeated", "quantized_inputs names `x` twice"},
           {"alias", "names `x`, which is no output of relu; write output=input"},
           {"hardware", "kernel `acme`: the trait hardware"},
       }) {
    ExpectRefused(Shell(std::string("set -- ") + how + "; how=$1; shift; HOW=$how " +
                        AssayProgram() + " " + Checking("unloadable") + "$*"),
                  message);
  }
}

TEST(Plugin, EachFileThatIsNoPluginHasItsMessage) {
  const TempFolder folder;
  ExpectRefused(Assay("--accuracy --plugin absent.so"), "plugin absent.so: no such file");
  ExpectRefused(Assay("--accuracy --plugin " + folder.Write("acme.cc", "int x;")),
                "not a shared library");
  ExpectRefused(Assay("--accuracy --plugin " + folder.path().string()), "not a shared library");
  ExpectRefused(Assay(Checking("no_entry")), "add ASSAY_PLUGIN(registry)");
  ExpectRefused(Assay(Checking("unlinked")), "undefined symbol: AcmeInitialise; link the plugin");
  const std::string cut = folder.Write("cut.so", Contents(TestPlugin("unruly")).substr(0, 5000));
  ExpectRefused(Assay("--accuracy --plugin " + cut), "plugin " + cut);
}

}  // namespace

}  // namespace assay::test
