// A user's repository, with the moody plugin, in which tests run assay.
#ifndef ASSAY_TESTS_PLAN_USER_PROJECT_H_
#define ASSAY_TESTS_PLAN_USER_PROJECT_H_

#include <gmock/gmock.h>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"

namespace assay::test {

class UserProject : public testing::Test {
 public:
  static constexpr const char* kOne = "--accuracy -k rms_norm/moody/f32/128x768 ";

  UserProject() {
    std::filesystem::create_directories(root / "src");
    std::filesystem::create_symlink(TestPlugin("moody"), root / "moody.so");
    Write("assay.txtpb", "plugins: 'moody.so'");
  }

  void Write(const std::string& name, const std::string& contents) const {
    folder.Write((root / name).string(), contents);
  }

  // Runs it in `where`, and returns its exit status.
  int Assay(const std::string& arguments, const std::string& mood = "") {
    const Outcome outcome = Shell("cd " + ShellQuote(where.string()) + " && MOOD=" + mood + " " +
                                  AssayProgram() + " " + arguments);
    text = outcome.text;
    return outcome.status;
  }

  // The exit status, verdict and cause of one test, whose results are left in r.json.
  std::string Verdict(const std::string& arguments = "", const std::string& mood = "") {
    const int status = Assay(kOne + arguments + " --json r.json", mood);
    if (status == 2 && !std::filesystem::exists(where / "r.json")) return text;
    const proto::Result result = ReadResults(where / "r.json").results(0);
    return std::to_string(status) + " " + proto::Verdict_Name(result.verdict()) +
           (result.cause() == proto::NONE ? "" : " " + proto::Cause_Name(result.cause()));
  }

  TempFolder folder;
  std::filesystem::path root = folder.path() / "dépôt one";
  std::filesystem::path where = root;
  std::string text;  // What the last command printed.
};

}  // namespace assay::test

#endif  // ASSAY_TESTS_PLAN_USER_PROJECT_H_
