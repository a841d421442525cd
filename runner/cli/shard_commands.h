// --shard and `assay merge`.
#ifndef ASSAY_RUNNER_CLI_SHARD_COMMANDS_H_
#define ASSAY_RUNNER_CLI_SHARD_COMMANDS_H_

#include <optional>
#include <string>

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

class ShardFlags {
 public:
  void Declare(const FlagSet& flags);
  // Sets the options' shard, and names the output files for it. Throws InputError.
  void Apply(Arguments& arguments) const;

 private:
  std::optional<std::string> shard_;
};

// Takes this process's place among its launcher's. Call it before planning, and before any thread
// starts.
void EnterShard(const Options& options);

void DeclareMerge(const FlagSet& flags, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_SHARD_COMMANDS_H_
