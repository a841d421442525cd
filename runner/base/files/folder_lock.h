// Lets one process at a time change a folder's files.
#ifndef ASSAY_RUNNER_BASE_FILES_FOLDER_LOCK_H_
#define ASSAY_RUNNER_BASE_FILES_FOLDER_LOCK_H_

#include <filesystem>

#include "runner/base/handles.h"

namespace assay {

// The system releases the lock of a process that dies. Readers need none.
class FolderLock {
 public:
  // Makes the folder and waits for its turn. Throws InputError.
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();

 private:
  std::filesystem::path file_;
  Fd fd_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_FOLDER_LOCK_H_
