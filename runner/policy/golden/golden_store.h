// The goldens of several folders. Each file is read when it is first needed.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runner/policy/golden/golden_file.h"

namespace assay {

struct FoundKernel {
  const proto::KernelGolden* record =
      nullptr;  // Null if there is none. It lives as long as the store.
  const GoldenFile* file = nullptr;
};

// Functions may be called from several threads at once. They throw InputError for a damaged file.
class GoldenStore {
 public:
  // Later folders lie on top of earlier ones. The first is the built-in one.
  explicit GoldenStore(const std::vector<std::filesystem::path>& folders);

  // A user's op or kernel may have the name of a built-in one, and never has its goldens.

  // The top record of the result's version of the op.
  const proto::CaseGolden* FindCase(const proto::Result& result) const;
  // The top record.
  FoundKernel FindKernel(const proto::Environment& environment, const proto::Result& result) const;
  // Whether the test's kernel has goldens, all recorded before its case's set came.
  bool Predates(const proto::Environment& environment, const proto::Result& result) const;

  // Reads the files that judging this test will need.
  void Load(const std::string& id, const proto::Environment& environment) const;

 private:
  // The top one first.
  const std::vector<GoldenFile>& Layers(const std::filesystem::path& file) const;

  std::vector<std::filesystem::path> folders_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<GoldenFile>> files_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_
