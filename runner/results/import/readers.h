// Turns other tools' files into results. A reader throws InputError, without the file's name.
#ifndef ASSAY_RUNNER_RESULTS_IMPORT_READERS_H_
#define ASSAY_RUNNER_RESULTS_IMPORT_READERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/results/import/json.h"
#include "runner/results/import/table_hints.h"

namespace assay {

proto::Results ReadGoogleBenchmark(const Json& file);
proto::Results ReadNvbench(const Json& file);
proto::Results ReadPytestBenchmark(const Json& file);
// Each cell becomes a test.
proto::Results ReadTable(std::string_view text, const TableHints& hints);

// What the readers share.

// Adds a test that passed.
proto::Result& AddTest(proto::Results& results, const std::string& id, const std::string& kernel,
                       const std::string& case_name, unsigned environment = 0);
// The cause is chosen by the words of `error`, such as "timeout".
void SetFailed(proto::Result& result, const std::string& error);
void SetSkipped(proto::Result& result, const std::string& reason);
// A time of zero cannot be compared with anything, and skips the test.
void SetTime(proto::Result& result, double ns);
// Sets the time, and all that the samples say about it.
void SetSamples(proto::Result& result, std::vector<double> samples_ns);
// Adds those of `names` that `object` has to the environment's versions.
void AddVersions(const Json& object, const std::vector<const char*>& names,
                 proto::Environment& environment);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_IMPORT_READERS_H_
