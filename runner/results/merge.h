// Joins the result files of a run's shards into what one process would have written.
#ifndef ASSAY_RUNNER_RESULTS_MERGE_H_
#define ASSAY_RUNNER_RESULTS_MERGE_H_

#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

struct ShardFile {
  std::string name;  // For messages.
  proto::Results results;
};

// `files` is not empty, and may be in any order. Each shard's verdicts are final, so nothing is
// judged again. Throws InputError for a missing, doubled, foreign or damaged shard. A shard that
// tested another build of a plugin is foreign, unless `any_build` is set.
proto::Results MergeShards(std::vector<ShardFile> files, bool any_build);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_MERGE_H_
