// The worker's side: answers requests until the runner goes away.
#ifndef ASSAY_RUNNER_WORKER_SERVE_H_
#define ASSAY_RUNNER_WORKER_SERVE_H_

#include "runner/worker/kernel/plugin.h"

namespace assay {

// The files that hold code and are not mapped, such as Python modules.
using CodeFiles = std::function<std::vector<std::string>()>;

// Whether this process was started as a worker.
bool IsWorker();

// `own` serves a request to load no file, in a program that holds kernels itself. The process ends
// without running destructors, which in a plugin may well hang.
[[noreturn]] void Serve(const Loader& own = {}, const Opener& open = OpenPlugin,
                        const CodeFiles& code = {});

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_SERVE_H_
