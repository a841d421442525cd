// Works out which part of a run this process makes. --shard I/N says so directly, and --shard auto
// reads the variables that GoogleTest, Slurm and Open MPI set.
#ifndef ASSAY_RUNNER_PLAN_SHARD_CHOICE_H_
#define ASSAY_RUNNER_PLAN_SHARD_CHOICE_H_

#include <functional>
#include <string>

#include "runner/plan/options.h"

namespace assay {

// Looks up an environment variable, and returns null if it is not set.
using Variables = std::function<const char*(const char*)>;

// `text` is "I/N" or "auto". Throws InputError.
ShardChoice ChooseShard(const std::string& text, const Variables& variables);

// Puts the shard's number in place of each {shard} in the name of an output file. Throws InputError
// when several ranks would write the same file.
void NameForShard(const ShardChoice& shard, const std::string& flag, std::string& file);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SHARD_CHOICE_H_
