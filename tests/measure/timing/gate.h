// Builds of plugins/paced.cc in a temporary folder, and runs of the gate on them.
#ifndef ASSAY_TESTS_MEASURE_TIMING_GATE_H_
#define ASSAY_TESTS_MEASURE_TIMING_GATE_H_

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"

namespace assay::test {

class Gate : public testing::Test {
 protected:
  void Build(const std::string& name, const std::string& paces) const {
    folder_.Write(name + "/paces", paces);
    std::filesystem::copy_file(TestPlugin("paced"), folder_ / (name + "/acme.so"),
                               std::filesystem::copy_options::overwrite_existing);
  }

  Outcome InFolder(const std::string& command) const {
    std::filesystem::remove(folder_ / "r.json");
    Outcome outcome =
        Shell("cd " + ShellQuote(folder_ / "") + "; export LD_LIBRARY_PATH=" +
              ShellQuote((BuildFolder() / "tests/scripted").string()) + "; " + command);
    if (std::filesystem::exists(folder_ / "r.json"))
      outcome.results = ReadResults(folder_ / "r.json");
    return outcome;
  }

  Outcome Run(const std::string& flags, const std::string& variables = "") const {
    return InFolder(variables + " " + AssayProgram() +
                    " --performance --shape 2x8 --plugin new/acme.so --json r.json " + flags);
  }

  TempFolder folder_;
};

}  // namespace assay::test

#endif  // ASSAY_TESTS_MEASURE_TIMING_GATE_H_
