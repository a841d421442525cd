// Changes files so that a killed process leaves either the old contents or the new, and two
// processes do not undo each other's work. Everything here throws InputError.
#ifndef ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_
#define ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_

#include <filesystem>
#include <functional>
#include <string_view>

#include "runner/base/handles.h"

namespace assay {

// For contents that are too large to hold twice. A producer gives them to the sink piece by piece.
using Sink = std::function<void(std::string_view piece)>;
using Producer = std::function<void(const Sink&)>;

// Makes the folders on the way. Follows symbolic links and keeps a file's permissions. A pipe or a
// device, such as /dev/stdout, is written directly.
void WriteAtomically(const std::filesystem::path& file, std::string_view contents);
void WriteAtomically(const std::filesystem::path& file, const Producer& produce);

// Finds out before a run whether WriteAtomically would work after it. Changes no existing file.
void CheckWritable(const std::filesystem::path& file);

// A file's next contents, on disk under a hidden name until Commit. Staging several files before
// committing any means that a full disk changes none of them.
class StagedFile {
 public:
  StagedFile(const std::filesystem::path& file, std::string_view contents);
  StagedFile(const std::filesystem::path& file, const Producer& produce);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void Commit();

 private:
  std::filesystem::path file_;
  std::filesystem::path staged_;  // Empty once committed.
};

// Removes the staged files that killed writers left in `folder`. The caller must hold the
// FolderLock that writers of this folder take.
void RemoveStagedFiles(const std::filesystem::path& folder);

// Lets one process at a time change a folder's files. The system releases the lock of a process
// that dies. Readers need no lock.
class FolderLock {
 public:
  // Makes the folder, and waits until no other process holds its lock.
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();

 private:
  std::filesystem::path file_;
  Fd fd_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_
