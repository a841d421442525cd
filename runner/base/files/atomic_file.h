// Writes that leave either the old file or the new one. Everything here throws InputError.
#ifndef ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_
#define ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_

#include <filesystem>
#include <functional>
#include <string_view>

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

// Removes what killed writers staged in `folder`. The caller holds the lock that they held.
void RemoveStagedFiles(const std::filesystem::path& folder);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FILES_ATOMIC_FILE_H_
