// Runs a shell command once, and times it.
#ifndef ASSAY_RUNNER_MEASURE_SHELL_RUN_H_
#define ASSAY_RUNNER_MEASURE_SHELL_RUN_H_

#include <atomic>
#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

struct ShellRun {
  double wall_ns = 0;
  std::string output;  // The end of its standard output and error.
  proto::Cause cause = proto::NONE;
  int exit_status = -1;  // If it ended by itself.
  std::string failure;   // Such as "exited with status 3".
};

// A pipeline fails if any of its commands does.
// Whatever the command leaves running in its process group is killed, so that it cannot slow the
// next one. Zero `timeout_seconds` is no limit. Throws Interrupted.
ShellRun RunInShell(const std::string& command, double timeout_seconds,
                    const std::atomic<bool>* stop);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_SHELL_RUN_H_
