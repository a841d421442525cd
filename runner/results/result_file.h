// Reads and writes the result file, which is Protobuf's JSON for result.proto.
#ifndef ASSAY_RUNNER_RESULTS_RESULT_FILE_H_
#define ASSAY_RUNNER_RESULTS_RESULT_FILE_H_

#include <cstddef>
#include <filesystem>
#include <string>

#include "runner/base/files/atomic_file.h"
#include "runner/proto/result.pb.h"

namespace assay {

inline constexpr size_t kMaxResultsBytes = size_t{512} << 20U;

// Ignores unknown fields. Each result that it returns has an id, and an `environment` that is a
// valid index. Throws InputError.
proto::Results ReadResults(const std::filesystem::path& file);
// The same for text that has been read. `name` is for messages.
proto::Results ParseResults(const std::string& json, const std::string& name);

// Writes every field under its name in result.proto, except an unset message or optional field.
// Each result starts a line, and the keys of maps are sorted, so equal results give equal text.
void WriteResultsJson(const proto::Results& results, const Sink& sink);
std::string ResultsJson(const proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_RESULT_FILE_H_
