// A folder in which tests run assay as a CI job would, on two builds of changing_plugin.cc.
#ifndef ASSAY_TESTS_VERDICT_CI_JOB_H_
#define ASSAY_TESTS_VERDICT_CI_JOB_H_

#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "tests/support/cli.h"
#include "tests/support/paths.h"

namespace assay::test {

class CiJob : public testing::Test {
 public:
  static constexpr const char* kCheck = "--accuracy -j1 --shape 4x8 --shape 5x8 --shape 0x8 ";
  static constexpr const char* kTime =
      "--performance -j1 --threads 1 --shape 4x8 --threshold 1000 ";

  CiJob() {
    std::filesystem::copy(TestPlugin("changing_new"), folder / "new.so");
    std::filesystem::copy(TestPlugin("changing_old"), folder / "old.so");
  }

  // `before` goes before the program, as in "NEW=wrong". Returns the exit status.
  int Run(const std::string& before, const std::string& arguments) {
    const Outcome outcome = Shell("cd " + ShellQuote(folder.path().string()) + " && " + before +
                                  " " + AssayProgram() + " " + arguments);
    text = outcome.text;
    return outcome.status;
  }
  int Check(const std::string& before, const std::string& more = "") {
    return Run(before, kCheck + ("--plugin new.so " + more));
  }
  int Time(const std::string& before, const std::string& more = "") {
    return Run(before, kTime + ("--plugin new.so " + more));
  }

  TempFolder folder;
  std::string text;  // What the last command printed.
};

}  // namespace assay::test

#endif  // ASSAY_TESTS_VERDICT_CI_JOB_H_
