// Reads results of any kind that assay knows, telling the kind by the contents.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/results/import/table_hints.h"

namespace assay {

// The results keep the promises of ReadResults. Throws InputError.
proto::Results ReadAnyResults(const std::filesystem::path& file, const TableHints& hints = {});

// Renames each column of the table `old` that `now` has under another spelling or unit of time, so
// that their cells are paired.
void MatchColumns(const proto::Results& now, proto::Results& old);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_ANY_RESULTS_H_
