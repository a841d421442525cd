// The main loop of a worker. A worker is a child process that loads a plugin and does what the
// parent asks, one request at a time, so that a kernel that crashes or hangs cannot take the run
// with it.
//
// The same loop serves two roles. A reference worker makes a case's inputs, computes the right
// answer and compares outputs with it. A kernel worker only runs kernels, and never sees the
// answer.
#ifndef ASSAY_RUNNER_WORKER_SERVE_H_
#define ASSAY_RUNNER_WORKER_SERVE_H_

#include "runner/worker/kernel/plugin.h"

namespace assay {

// Lists the files that hold code but are not mapped into memory, such as Python modules.
using CodeFiles = std::function<std::vector<std::string>()>;

// Whether this process was started as a worker.
bool IsWorker();

// Answers requests until the parent goes away, and then ends the process without running
// destructors, which in a plugin may hang. In a program that holds kernels itself, `own` registers
// them.
[[noreturn]] void Serve(const Loader& own = {}, const Opener& open = OpenPlugin,
                        const CodeFiles& code = {});

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_SERVE_H_
