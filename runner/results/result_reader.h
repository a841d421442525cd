// Reads a result file back.
#ifndef ASSAY_RUNNER_RESULTS_RESULT_READER_H_
#define ASSAY_RUNNER_RESULTS_RESULT_READER_H_

#include <cstddef>
#include <filesystem>
#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

inline constexpr size_t kMaxResultsBytes = size_t{512} << 20U;

// Unknown fields are ignored. Each result has an id, and its `environment` is a valid index.
// Throws InputError.
proto::Results ReadResults(const std::filesystem::path& file);
// The same for text that has been read. `name` is for messages.
proto::Results ParseResults(const std::string& json, const std::string& name);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_RESULT_READER_H_
