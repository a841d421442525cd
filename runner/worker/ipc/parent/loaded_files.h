// Lets the parent see which files a worker's code came from, and what was in them. With that it can
// tell whether two builds are the same code, and notice a plugin that is rebuilt during a run.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_LOADED_FILES_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_LOADED_FILES_H_

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "runner/worker/ipc/parent/worker.h"

namespace assay {

// The files that process `pid` has mapped as code, sorted, without assay's own runner.
std::vector<std::string> MappedCode(pid_t pid);

// Whether the file belongs to the system, to an installed Python package, or to the libraries that
// were packed with the runner.
bool IsInstalled(const std::string& path);

class LoadedFiles {
 public:
  // Returns the plugin's file, the mapped code of worker `pid` and `more`, sorted, and remembers
  // the contents of each.
  std::vector<std::string> InProcess(const Source& source, pid_t pid,
                                     std::vector<std::string> more);

  // The hash of the file as it was when this object first saw it.
  const std::string& HashOf(const std::string& path);
  // One hash of the files' contents, whatever their names and their order.
  std::string HashOfAll(const std::vector<std::string>& paths);
  // Throws InputError if the file was rebuilt since it was first asked about.
  void CheckUnchanged(const std::string& path);

 private:
  struct Seen {
    std::filesystem::file_time_type written;
    std::string hash;
  };
  std::map<std::string, Seen> seen_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_LOADED_FILES_H_
