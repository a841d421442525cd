// Runs assay on the scripted GPU.
#ifndef ASSAY_TESTS_DEVICE_SCRIPTED_RUN_H_
#define ASSAY_TESTS_DEVICE_SCRIPTED_RUN_H_

#include <fstream>
#include <string>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"

namespace assay::test {

inline Outcome Scripted(const std::string& arguments, const std::string& variables = "") {
  const TempFolder folder;
  Outcome outcome =
      Shell("LD_LIBRARY_PATH=" + ShellQuote((BuildFolder() / "tests/scripted").string()) + " " +
            variables + " " + AssayProgram() + " " + Checking("scripted") + arguments + " --json " +
            ShellQuote(folder / "results.json"));
  if (outcome.status < 2) outcome.results = ReadResults(folder / "results.json");
  return outcome;
}

// The sum of one kind of line in the file that SCRIPTED_GPU_COSTS named.
inline double TotalCost(const std::string& file, const std::string& kind) {
  std::ifstream lines(file);
  double total = 0;
  double amount = 0;
  for (std::string word; lines >> word >> amount;) total += word == kind ? amount : 0;
  return total;
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_DEVICE_SCRIPTED_RUN_H_
