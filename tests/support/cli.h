// Runs programs as a user would, and reads what assay wrote.
#ifndef ASSAY_TESTS_SUPPORT_CLI_H_
#define ASSAY_TESTS_SUPPORT_CLI_H_

#include <string>
#include <vector>

#include "runner/proto/result.pb.h"
#include "tests/support/paths.h"

namespace assay::test {

struct Outcome {
  // The one result whose id matches. Throws unless there is exactly one.
  const proto::Result& Only(const std::string& pattern = "*") const;
  std::vector<proto::Result> Matching(const std::string& pattern) const;

  int status = -1;   // 128 and the signal, if one ended it.
  std::string text;  // Standard output and standard error.
  proto::Results results;
};

// Runs a shell command in an empty folder.
Outcome Shell(const std::string& command);

// The program's path, quoted for the shell.
std::string AssayProgram();

// Runs assay with these shell words in an empty folder, and reads its results.
Outcome Assay(const std::string& arguments);

// "--accuracy --plugin FILE " for a plugin made by assay_add_test_plugin.
std::string Checking(const std::string& plugin);

}  // namespace assay::test

#endif  // ASSAY_TESTS_SUPPORT_CLI_H_
