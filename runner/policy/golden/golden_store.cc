#include "runner/policy/golden/golden_store.h"

#include <algorithm>
#include <span>

#include "runner/base/files/text_file.h"

namespace assay {
namespace {

std::span<const GoldenFile> Usable(std::span<const GoldenFile> layers, bool users_only) {
  return users_only && !layers.empty() ? layers.first(layers.size() - 1) : layers;
}

}  // namespace

GoldenStore::GoldenStore(const std::vector<std::filesystem::path>& folders)
    : folders_(DistinctFolders(folders)) {}

const proto::CaseGolden* GoldenStore::FindCase(const proto::Result& result) const {
  const GoldenKey key = CaseKey(result.id(), result.accuracy().reference());
  const int op_version = result.accuracy().reference().op_version();
  for (const GoldenFile& layer : Usable(Layers(key.file), result.user_op())) {
    const auto found = layer.references.find(key.id);
    if (found != layer.references.end() && found->second.op_version() == op_version) {
      return &found->second;
    }
  }
  return nullptr;
}

FoundKernel GoldenStore::FindKernel(const proto::Environment& environment,
                                    const proto::Result& result) const {
  const GoldenKey key = KernelKey(result.id(), environment);
  for (const GoldenFile& layer : Usable(Layers(key.file), result.from_user())) {
    const auto found = layer.tests.find(key.id);
    if (found != layer.tests.end()) return {&found->second, &layer};
  }
  return {};
}

bool GoldenStore::Predates(const proto::Environment& environment,
                           const proto::Result& result) const {
  uint32_t newest = 0;
  for (const GoldenFile& layer :
       Usable(Layers(KernelKey(result.id(), environment).file), result.from_user())) {
    if (!layer.tests.empty()) newest = std::max(newest, layer.case_set);
  }
  return newest > 0 && newest < result.accuracy().reference().case_set();
}

void GoldenStore::Load(const std::string& id, const proto::Environment& environment) const {
  Layers(CaseKey(id, {}).file);
  Layers(KernelKey(id, environment).file);
}

const std::vector<GoldenFile>& GoldenStore::Layers(const std::filesystem::path& file) const {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(file.native());
  if (found != files_.end()) return found->second;
  std::vector<GoldenFile> layers;
  for (size_t i = folders_.size(); i-- > 0;) layers.push_back(ReadGoldens(folders_[i] / file));
  return files_[file.native()] = std::move(layers);
}

}  // namespace assay
