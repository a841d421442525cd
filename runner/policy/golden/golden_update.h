// Does the work of --update-goldens: it records the tests that passed in the user's folder of
// goldens, and says what that changed.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_UPDATE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_UPDATE_H_

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

struct GoldenTarget {
  // Only the last folder is written. It gets just the records that the folders below it lack or
  // have otherwise.
  std::vector<std::filesystem::path> folders;
  bool cpu_output_hashes = true;  // The hashes of outputs on a GPU are always recorded.
};

struct GoldenChanges {
  struct File {
    int added = 0;
    std::vector<std::string> changed;  // "id: what", for each record changed or removed.
  };

  std::map<std::filesystem::path, File> files;
  int refused = 0;  // Tests that ran and were not recorded.
};

// Records the tests that passed the reference, forgets those that a kernel now declines, and leaves
// all others alone. It holds the folder's lock, and writes only files whose records change. Throws
// InputError.
GoldenChanges UpdateGoldens(const GoldenTarget& target, std::span<const proto::Results> runs);

// Returns lines for the terminal.
std::string DescribeChanges(const GoldenChanges& changes);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_UPDATE_H_
