// Writes that leave either the old file or the new one. Both functions throw InputError.
#ifndef ASSAY_RUNNER_FILES_ATOMIC_FILE_H_
#define ASSAY_RUNNER_FILES_ATOMIC_FILE_H_

#include <filesystem>
#include <string_view>

namespace assay {

// Makes the folders on the way.
void WriteAtomically(const std::filesystem::path& file, std::string_view contents);

// Finds out before a run whether WriteAtomically would work after it. Changes no existing file.
void CheckWritable(const std::filesystem::path& file);

}  // namespace assay

#endif  // ASSAY_RUNNER_FILES_ATOMIC_FILE_H_
