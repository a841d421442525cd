// Reads, formats and finds goldens. A golden is a stored record of a test that passed, against
// which later runs are compared. It holds hashes and a few numbers, and no tensors.
//
// There are two kinds. A case golden holds the hash of a case's inputs and samples of the
// reference's output. A kernel golden holds the error and the output hash of one kernel on one
// architecture. The user's folder of goldens is a layer on top of the built-in folder.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runner/proto/golden.pb.h"
#include "runner/proto/result.pb.h"

namespace assay {

inline constexpr unsigned kGoldenVersion = 1;
// Stands in a kernel golden for an output whose error was not recorded.
inline constexpr double kNoErrorLevel = -1;

// The records of one file, by id. Each has its `op_version` set.
struct GoldenFile {
  std::string libraries;
  uint32_t case_set = 1;
  std::map<std::string, proto::CaseGolden> references;
  std::map<std::string, proto::KernelGolden> tests;
};

// `text` is UTF-8, and `name` is for messages. Throws InputError.
GoldenFile ParseGoldens(const std::string& text, const std::string& name);

// A file that does not exist reads as an empty one. Throws InputError.
GoldenFile ReadGoldens(const std::filesystem::path& file);

// Writes one record a line, sorted by id, so that diffs are small.
std::string FormatGoldens(const GoldenFile& goldens);

// Where a record is kept. `file` is relative to a folder of goldens, and never leads out of it.
struct GoldenKey {
  std::filesystem::path file;
  std::string id;
};

// A case golden is kept in cases/OP.txtpb.
GoldenKey CaseKey(const std::string& test_id, const proto::ReferenceDigest& digest);

// A kernel golden is kept in DEVICE/ARCHITECTURE/KERNEL/OP.txtpb.
GoldenKey KernelKey(const std::string& test_id, const proto::Environment& environment);

// The value of GoldenFile::libraries for this machine: names with their versions, joined by commas.
std::string LibraryVersions(const proto::Environment& environment);

// Both pointers are null if there is no record, and otherwise live as long as the store.
struct FoundKernel {
  const proto::KernelGolden* record = nullptr;
  const GoldenFile* file = nullptr;
  bool built_in = false;
};

// A file of kernel goldens.
struct RecordedKernel {
  std::string op;
  std::string kernel;
  std::filesystem::path file;  // Relative to a folder of goldens.
};

// The goldens of several folders. Each file is read when it is first needed. Functions may be
// called from several threads at once, and throw InputError for a damaged file.
//
// A user's op or kernel may have the name of a built-in one, and is never given its goldens.
class GoldenStore {
 public:
  // Later folders lie on top of earlier ones. The first is the built-in one.
  explicit GoldenStore(const std::vector<std::filesystem::path>& folders);

  // Returns the topmost record that is for the result's version of the op, or null.
  const proto::CaseGolden* FindCase(const proto::Result& result) const;

  // Returns the topmost record, whichever version of the op it is for.
  FoundKernel FindKernel(const proto::Environment& environment, const proto::Result& result) const;

  // The same, but where a CPU's own architecture has no record, another's serves. Of several, it is
  // the one that allows the most. Its error levels hold here, and its bits do not.
  FoundKernel FindKernelOfAnyCpu(const proto::Environment& environment,
                                 const proto::Result& result) const;
  // Whether the test has a record of passing on this very architecture.
  bool UsedToPass(const proto::Environment& environment, const std::string& id,
                  bool users_only) const;
  // The files that the user's folder has for this architecture, and the ids that passed in one.
  std::vector<RecordedKernel> UsersKernels(const proto::Environment& environment) const;
  std::vector<std::string> PassedTests(const RecordedKernel& kernel) const;
  // Whether the test's kernel has goldens, all of which are older than the case set that brought
  // the test's case.
  bool Predates(const proto::Environment& environment, const proto::Result& result) const;

  // Reads the files that judging this test will need.
  void Load(const std::string& id, const proto::Environment& environment) const;

 private:
  FoundKernel Find(const GoldenKey& key, bool users_only) const;
  // Where a test's record may be: under its own architecture first, and then under other CPUs'.
  std::vector<GoldenKey> KernelKeys(const std::string& id,
                                    const proto::Environment& environment) const;
  // Returns `file` as each folder has it, the topmost first.
  const std::vector<GoldenFile>& Layers(const std::filesystem::path& file) const;

  std::vector<std::filesystem::path> folders_;
  std::set<std::string> cpu_architectures_;  // Those that any folder has goldens for.
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<GoldenFile>> files_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_STORE_H_
