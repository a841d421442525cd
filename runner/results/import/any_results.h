// Reads results of any kind that assay knows, telling the kind by the contents.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// The results keep the promises of ReadResults. `keys` are the columns that name a row of a CSV
// table. If there are none, they are chosen from the header. Throws InputError.
proto::Results ReadAnyResults(const std::filesystem::path& file,
                              const std::vector<std::string>& keys = {});

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
