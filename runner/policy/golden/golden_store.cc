#include "runner/policy/golden/golden_store.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "runner/base/files/text_file.h"
#include "runner/base/files/text_proto.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/machine_key.h"

namespace assay {
namespace {

// Escapes a name from a plugin or a result file, so that it is one harmless part of a path.
std::string FileName(std::string_view name) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.";
  std::string escaped;
  for (const char c : name) {
    const bool plain = kPlain.find(c) != std::string_view::npos && (c != '.' || !escaped.empty());
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  // A model's backend with many bindings can outgrow what file systems allow.
  if (escaped.size() > 200) escaped = escaped.substr(0, 180) + "~" + HashText(Hash(name));
  return escaped.empty() ? "%" : escaped;
}

// The names of a folder's entries, without hidden ones.
std::set<std::string> NamesIn(const std::filesystem::path& folder) {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (!entry.path().filename().string().starts_with('.')) names.insert(entry.path().filename());
  }
  return names;
}

// Removes the first part of an id, and returns it as a file name.
std::string TakePart(std::string_view& id) {
  const std::string_view part = id.substr(0, id.find('/'));
  id.remove_prefix(std::min(part.size() + 1, id.size()));
  return FileName(part);
}

template <class Record>
std::string RecordStart(const char* kind, const Record& record) {
  std::string text = fmt::format("{} {{ id: {}", kind, QuoteTextProto(record.id()));
  if (record.op_version() != 1) text += fmt::format(" op_version: {}", record.op_version());
  return text;
}

std::string Format(const proto::CaseGolden& record) {
  std::string text = RecordStart("reference", record);
  text += " inputs: " + QuoteTextProto(record.inputs());
  if (!record.values().empty()) {
    text += fmt::format(" values: [{:.7g}]", fmt::join(record.values(), ", "));
  }
  return text + " }\n";
}

std::string Format(const proto::KernelGolden& record) {
  std::string text = RecordStart("test", record);
  if (record.error_size() == 1) text += fmt::format(" error: {:.3g}", record.error(0));
  if (record.error_size() > 1) {
    text += fmt::format(" error: [{:.3g}]", fmt::join(record.error(), ", "));
  }
  if (!record.bits().empty()) text += " bits: " + QuoteTextProto(record.bits());
  if (record.declined()) text += " declined: true";
  return text + " }\n";
}

// Larger numbers could round to infinity when they are written.
bool Storable(double value) { return std::abs(value) <= 1.7e308; }

bool Valid(const proto::CaseGolden& record) {
  return !record.inputs().empty() && std::ranges::all_of(record.values(), Storable);
}

bool Valid(const proto::KernelGolden& record) {
  return std::ranges::all_of(record.error(), [](double level) {
    return level == kNoErrorLevel || (level >= 0 && Storable(level));
  });
}

template <class Record>
void Index(google::protobuf::RepeatedPtrField<Record>& records, const std::vector<Place>& places,
           std::map<std::string, Record>& by_id) {
  for (int i = 0; i < records.size(); ++i) {
    Record& record = records[i];
    if (record.id().empty() || !Valid(record)) {
      places[i].Refuse(
          "this record lacks a field or has an impossible number; restore the file, or delete the "
          "line and run --update-goldens");
    }
    if (!record.has_op_version()) record.set_op_version(1);
    const auto [held, added] = by_id.try_emplace(record.id(), record);
    // A merge in version control may keep the same line twice.
    if (added || Format(held->second) == Format(record)) continue;
    int first = 0;
    while (records[first].id() != record.id()) ++first;
    places[i].Refuse(fmt::format("`{}` has another record on line {}; delete the wrong one",
                                 record.id(), places[first].line));
  }
}

// Leaves out the built-in layer, which is the last, if `users_only`.
std::span<const GoldenFile> Usable(std::span<const GoldenFile> layers, bool users_only) {
  return users_only && !layers.empty() ? layers.first(layers.size() - 1) : layers;
}

}  // namespace

GoldenFile ParseGoldens(const std::string& text, const std::string& name) {
  proto::GoldenFile message;
  Places places = ParseTextProto(text, name, kGoldenVersion, message);
  GoldenFile goldens;
  goldens.libraries = message.libraries();
  goldens.case_set = std::max(message.case_set(), 1U);
  Index(*message.mutable_reference(), places["reference"], goldens.references);
  Index(*message.mutable_test(), places["test"], goldens.tests);
  return goldens;
}

GoldenFile ReadGoldens(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::exists(file, error) && !error) return {};
  return ParseGoldens(ReadText(file).utf8, Shown(file));
}

std::string FormatGoldens(const GoldenFile& goldens) {
  std::string text =
      fmt::format("# Written by assay --update-goldens.\nversion: {}\n", kGoldenVersion);
  if (!goldens.libraries.empty()) text += "libraries: " + QuoteTextProto(goldens.libraries) + "\n";
  if (goldens.case_set > 1) text += fmt::format("case_set: {}\n", goldens.case_set);
  for (const auto& [id, record] : goldens.references) text += Format(record);
  for (const auto& [id, record] : goldens.tests) text += Format(record);
  return text;
}

GoldenKey CaseKey(const std::string& test_id, const proto::ReferenceDigest& digest) {
  std::string_view rest = test_id;
  return {"cases/" + TakePart(rest) + ".txtpb", digest.dtypes() + "/" + digest.case_name()};
}

GoldenKey KernelKey(const std::string& test_id, const proto::Environment& environment) {
  std::string_view rest = test_id;
  const std::string op = TakePart(rest);
  const std::string kernel = TakePart(rest);
  return {fmt::format("{}/{}/{}/{}.txtpb", FileName(environment.device()),
                      FileName(environment.architecture()), kernel, op),
          std::string(rest)};
}

std::string LibraryVersions(const proto::Environment& environment) {
  std::vector<std::string> versions;
  for (const auto& [name, version] : SoftwareVersions(environment))
    versions.push_back(name + " " + version);
  return Printable(fmt::format("{}", fmt::join(versions, ", ")));
}

GoldenStore::GoldenStore(const std::vector<std::filesystem::path>& folders)
    : folders_(DistinctFolders(folders)) {
  for (const std::filesystem::path& folder : folders_) {
    for (const std::string& name : NamesIn(folder / "cpu")) {
      std::error_code ignored;
      if (std::filesystem::is_directory(folder / "cpu" / name, ignored))
        cpu_architectures_.insert(name);
    }
  }
}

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
  return Find(KernelKey(result.id(), environment), result.from_user());
}

FoundKernel GoldenStore::FindKernelOfAnyCpu(const proto::Environment& environment,
                                            const proto::Result& result) const {
  if (const FoundKernel own = FindKernel(environment, result); own.record != nullptr) return own;
  const auto allowance = [](const proto::KernelGolden& record) {
    return std::tuple(!record.declined(), record.op_version(),
                      std::vector(record.error().begin(), record.error().end()));
  };
  FoundKernel best;
  for (const GoldenKey& key : KernelKeys(result.id(), environment)) {
    const FoundKernel other = Find(key, result.from_user());
    if (other.record != nullptr &&
        (best.record == nullptr || allowance(*other.record) > allowance(*best.record)))
      best = other;
  }
  return best;
}

bool GoldenStore::UsedToPass(const proto::Environment& environment, const std::string& id,
                             bool users_only) const {
  const proto::KernelGolden* record = Find(KernelKey(id, environment), users_only).record;
  return record != nullptr && !record->declined();
}

std::vector<RecordedKernel> GoldenStore::UsersKernels(const proto::Environment& environment) const {
  if (folders_.size() < 2) return {};
  const std::filesystem::path place =
      std::filesystem::path(FileName(environment.device())) / FileName(environment.architecture());
  std::vector<RecordedKernel> kernels;
  for (const std::string& kernel : NamesIn(folders_.back() / place)) {
    for (const std::filesystem::path file : NamesIn(folders_.back() / place / kernel)) {
      // A name that had to be escaped is a model's.
      if (file.extension() == ".txtpb" && (kernel + file.string()).find('%') == std::string::npos)
        kernels.push_back({file.stem(), kernel, place / kernel / file});
    }
  }
  return kernels;
}

std::vector<std::string> GoldenStore::PassedTests(const RecordedKernel& kernel) const {
  std::vector<std::string> ids;
  for (const auto& [id, record] : Layers(kernel.file).front().tests) {
    if (!record.declined()) ids.push_back(fmt::format("{}/{}/{}", kernel.op, kernel.kernel, id));
  }
  return ids;
}

bool GoldenStore::Predates(const proto::Environment& environment,
                           const proto::Result& result) const {
  uint32_t newest = 0;
  for (const GoldenKey& key : KernelKeys(result.id(), environment)) {
    for (const GoldenFile& layer : Usable(Layers(key.file), result.from_user())) {
      if (!layer.tests.empty()) newest = std::max(newest, layer.case_set);
    }
  }
  return newest > 0 && newest < result.accuracy().reference().case_set();
}

void GoldenStore::Load(const std::string& id, const proto::Environment& environment) const {
  Layers(CaseKey(id, {}).file);
  for (const GoldenKey& key : KernelKeys(id, environment)) Layers(key.file);
}

FoundKernel GoldenStore::Find(const GoldenKey& key, bool users_only) const {
  const std::vector<GoldenFile>& layers = Layers(key.file);
  for (const GoldenFile& layer : Usable(layers, users_only)) {
    const auto found = layer.tests.find(key.id);
    if (found != layer.tests.end()) return {&found->second, &layer, &layer == &layers.back()};
  }
  return {};
}

std::vector<GoldenKey> GoldenStore::KernelKeys(const std::string& id,
                                               const proto::Environment& environment) const {
  std::vector<GoldenKey> keys = {KernelKey(id, environment)};
  if (!KindOf(environment.device()).is_cpu) return keys;
  proto::Environment other;
  other.set_device(environment.device());
  for (const std::string& architecture : cpu_architectures_) {
    other.set_architecture(architecture);
    if (architecture != environment.architecture()) keys.push_back(KernelKey(id, other));
  }
  return keys;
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
