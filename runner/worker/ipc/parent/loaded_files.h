// Which files a worker's code came from, and what was in them.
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

class LoadedFiles {
 public:
  // The source's own file, the mapped code of its worker and `more`, sorted.
  std::vector<std::string> InProcess(const Source& source, pid_t pid,
                                     std::vector<std::string> more);

  // As the file was when it was first asked about.
  const std::string& HashOf(const std::string& path);
  // Of the contents alone.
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
