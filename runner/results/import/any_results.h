// Reads results of any kind that assay knows, telling the kind by the contents.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// Each result is as ReadResults promises. `keys` are for a CSV table:
// the columns that name a row, or empty to let it choose. Throws InputError.
proto::Results ReadAnyResults(const std::filesystem::path& file,
                              const std::vector<std::string>& keys = {});

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
