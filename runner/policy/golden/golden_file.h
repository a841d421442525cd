// One file of goldens: where it lies, and its text.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_FILE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_FILE_H_

#include <filesystem>
#include <map>
#include <string>

#include "runner/proto/golden.pb.h"
#include "runner/proto/result.pb.h"

namespace assay {

inline constexpr unsigned kGoldenVersion = 1;
inline constexpr double kNoErrorLevel = -1;

// Records by id. Each has its `op_version` set.
struct GoldenFile {
  std::string libraries;
  uint32_t case_set = 1;
  std::map<std::string, proto::CaseGolden> references;
  std::map<std::string, proto::KernelGolden> tests;
};

// `text` is decoded, and `name` is for messages. Throws InputError.
GoldenFile ParseGoldens(const std::string& text, const std::string& name);
// A file that does not exist is empty. Throws InputError.
GoldenFile ReadGoldens(const std::filesystem::path& file);
// Sorted, one record a line.
std::string FormatGoldens(const GoldenFile& goldens);

struct GoldenKey {
  std::filesystem::path file;  // Within a goldens folder, whatever the names hold.
  std::string id;
};

// cases/OP.txtpb
GoldenKey CaseKey(const std::string& test_id, const proto::ReferenceDigest& digest);
// DEVICE/ARCHITECTURE/KERNEL/OP.txtpb
GoldenKey KernelKey(const std::string& test_id, const proto::Environment& environment);

// "cublas 13.0, cuda 13.0"
std::string LibraryVersions(const proto::Environment& environment);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_FILE_H_
