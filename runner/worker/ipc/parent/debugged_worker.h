// A worker that the user's own command starts, such as gdb or valgrind.
//
// The command has the terminal, and no limits. The worker reads its requests from a file, so a
// debugger can start it again and again, and each start runs the whole test.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_DEBUGGED_WORKER_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_DEBUGGED_WORKER_H_

#include <string>
#include <vector>

#include "runner/worker/ipc/parent/worker.h"

namespace assay {

// Loads `source` and answers `request`, in a worker whose command follows `debugger`. Returns the
// latest reply once the debugger has ended. Throws InputError if the test got no end under it.
proto::Reply CallUnder(const std::vector<std::string>& debugger, const Source& source,
                       const Exchange& exchange, const proto::Request& request);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_DEBUGGED_WORKER_H_
