#include "runner/results/merge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/machine_key.h"

namespace assay {
namespace {

using Fields = google::protobuf::Map<std::string, std::string>;

[[noreturn]] void Refuse(const std::string& why) { throw InputError("merge: " + Printable(why)); }

void CheckWhole(const ShardFile& file) {
  const proto::Results& results = file.results;
  if (!results.has_shard()) {
    Refuse(
        file.name +
        ": expected the results of a run with --shard, found those of a whole run; leave it out");
  }
  const proto::Shard& shard = results.shard();
  const int64_t found = results.results_size();
  if (shard.index() >= shard.count()) {
    Refuse(fmt::format("{} is damaged: it says that it is shard {}/{}", file.name, shard.index(),
                       shard.count()));
  }
  if (found != shard.positions_size() || (found != results.planned() && !results.incomplete())) {
    Refuse(fmt::format(
        "{} is damaged: expected {}, found {}; run that shard again", file.name,
        Count(results.incomplete() ? shard.positions_size() : results.planned(), "result"), found));
  }
}

// The first field by name that differs, as "NAME is X, and not Y", or nothing.
std::string Difference(const Fields& found, const Fields& expected) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto& field : found) both[field.first].first = field.second;
  for (const auto& field : expected) both[field.first].second = field.second;
  const auto shown = [](const std::string& value) { return value.empty() ? "absent" : value; };
  for (const auto& [name, values] : both) {
    if (values.first != values.second)
      return fmt::format("{} is {}, not {}", name, shown(values.first), shown(values.second));
  }
  return "";
}

void CheckSameRun(const ShardFile& file, const ShardFile& first, bool any_build) {
  const proto::Shard& found = file.results.shard();
  const proto::Shard& expected = first.results.shard();
  const std::string foreign = fmt::format("{} is from another run than {}", file.name, first.name);
  if (found.count() != expected.count()) {
    Refuse(fmt::format("{}: it is one of {}, not of {}; remove what earlier runs left", foreign,
                       Count(found.count(), "shard"), expected.count()));
  }
  std::string difference = Difference(found.settings(), expected.settings());
  if (found.tests() != expected.tests())
    difference =
        fmt::format("its run has {}, not {}", Count(found.tests(), "test"), expected.tests());
  if (!difference.empty()) {
    Refuse(fmt::format("{}: {}; every shard needs the same flags, files and kinds of device",
                       foreign, difference));
  }
  difference = Difference(found.builds(), expected.builds());
  if (!difference.empty() && !any_build) {
    Refuse(
        fmt::format("{}: the hash of {}; give all shards one build, or pass --any-build if each "
                    "built the same source",
                    foreign, difference));
  }
}

// `files` are sorted by index.
void CheckEachOnce(const std::vector<ShardFile>& files) {
  const uint32_t count = files[0].results.shard().count();
  std::vector<std::string> missing;
  const auto add_gap = [&](uint32_t from, uint32_t to) {
    if (from < to)
      missing.push_back(from + 1 == to ? std::to_string(from)
                                       : fmt::format("{} to {}", from, to - 1));
  };
  uint32_t next = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const uint32_t index = files[i].results.shard().index();
    if (index < next) {
      Refuse(fmt::format("shard {}/{} is given twice, in {} and {}; leave one out", index, count,
                         files[i - 1].name, files[i].name));
    }
    add_gap(next, index);
    next = index + 1;
  }
  add_gap(next, count);
  if (missing.empty()) return;
  const bool one = count - files.size() == 1;
  Refuse(fmt::format("expected {}, found {}: {} {} {} missing; run {}, or give {}",
                     Count(count, "shard"), files.size(), one ? "shard" : "shards",
                     fmt::join(missing, ", "), one ? "is" : "are", one ? "it" : "them",
                     one ? "its file" : "their files"));
}

// Lists each device that has results once, and points the parts' results at the new list.
void MergeEnvironments(const std::vector<proto::Results*>& parts, proto::Results& merged) {
  std::map<MachineKey, std::pair<const proto::Environment*, std::vector<proto::Result*>>> devices;
  for (proto::Results* part : parts) {
    std::map<uint32_t, std::vector<proto::Result*>> users;
    for (proto::Result& result : *part->mutable_results())
      users[result.environment()].push_back(&result);
    for (const auto& [index, results] : users) {
      if (index >= static_cast<uint32_t>(part->environments_size()))
        Refuse(fmt::format("a file is damaged: {} has no environment", results[0]->id()));
      const proto::Environment& environment = part->environments(static_cast<int>(index));
      auto& [example, all] = devices[MachineKey(environment, MachineKey::kEverything)];
      if (example == nullptr) example = &environment;
      all.insert(all.end(), results.begin(), results.end());
    }
  }
  std::map<std::string, std::set<std::string>> models;
  for (const auto& [key, device] : devices) {
    for (proto::Result* result : device.second) result->set_environment(merged.environments_size());
    *merged.add_environments() = *device.first;
    models[device.first->device()].insert(device.first->model());
  }
  for (const auto& [device, names] : models) {
    if (names.size() > 1)
      merged.add_notes(
          fmt::format("each test on {} ran on only one of: {}", device, fmt::join(names, "; ")));
  }
}

// What the parts say about themselves, without their results.
proto::Results MergeHeaders(const std::vector<proto::Results*>& parts) {
  google::protobuf::RepeatedPtrField<proto::Result> held;
  held.Swap(parts[0]->mutable_results());
  proto::Results merged = *parts[0];
  held.Swap(parts[0]->mutable_results());
  merged.clear_shard();
  merged.clear_baseline();
  merged.clear_fingerprint();
  merged.clear_environments();
  merged.clear_notes();
  merged.clear_loaded();
  merged.clear_gaps();
  merged.clear_diagnoses();
  std::set<std::string> gaps;

  std::set<std::string> notes;
  std::set<std::pair<std::string, std::string>> loaded;
  for (const proto::Results* part : parts) {
    for (const std::string& note : part->notes()) {
      if (notes.insert(note).second) merged.add_notes(note);
    }
    for (const proto::Gap& gap : part->gaps()) {
      if (gap.kind() != proto::Gap::PART && gaps.insert(gap.message()).second)
        *merged.add_gaps() = gap;
    }
    for (const proto::LoadedFile& file : part->loaded()) {
      if (loaded.emplace(file.path(), file.hash()).second) *merged.add_loaded() = file;
    }
    merged.mutable_diagnoses()->MergeFrom(part->diagnoses());
    merged.set_incomplete(merged.incomplete() || part->incomplete());
    merged.set_seconds(std::max(merged.seconds(), part->seconds()));
    if (part->started() < merged.started()) merged.set_started(part->started());
  }
  MergeEnvironments(parts, merged);
  return merged;
}

void MergeResults(std::vector<ShardFile>& files, proto::Results& merged) {
  std::vector<std::pair<uint32_t, proto::Result*>> placed;
  int64_t planned = 0;
  for (ShardFile& file : files) {
    planned += file.results.planned();
    for (int i = 0; i < file.results.results_size(); ++i)
      placed.emplace_back(file.results.shard().positions(i), file.results.mutable_results(i));
  }
  if (planned != merged.planned()) {
    Refuse(fmt::format("a file is damaged: expected {} in all shards, found {}; run them again",
                       Count(merged.planned(), "test"), planned));
  }
  std::ranges::sort(placed);
  for (size_t i = 0; i < placed.size(); ++i) {
    const auto& [position, result] = placed[i];
    if (position >= merged.planned() || (i > 0 && position == placed[i - 1].first)) {
      Refuse(fmt::format("a file is damaged: {} has no place of its own; run the shards again",
                         result->id()));
    }
    merged.add_results()->Swap(result);
  }
}

// A test that is no longer in the run may be in the baseline of every shard.
void MergeBaselines(std::vector<ShardFile>& files, proto::Results& merged) {
  std::vector<proto::Results*> parts;
  for (ShardFile& file : files) {
    if (file.results.has_baseline()) parts.push_back(file.results.mutable_baseline());
  }
  if (parts.empty()) return;
  proto::Results& baseline = *merged.mutable_baseline() = MergeHeaders(parts);
  std::map<std::pair<std::string, std::string>, proto::Result*> old;
  for (proto::Results* part : parts) {
    for (proto::Result& result : *part->mutable_results())
      old.try_emplace({result.id(), result.device()}, &result);
  }
  for (const proto::Result& result : merged.results()) {
    const auto same = old.extract({result.id(), result.device()});
    if (same) baseline.add_results()->Swap(same.mapped());
  }
  for (const auto& [key, result] : old) baseline.add_results()->Swap(result);
  baseline.set_planned(baseline.results_size());
}

}  // namespace

proto::Results MergeShards(std::vector<ShardFile> files, bool any_build) {
  for (const ShardFile& file : files) {
    CheckWhole(file);
    CheckSameRun(file, files[0], any_build);
  }
  std::ranges::stable_sort(files, {},
                           [](const ShardFile& file) { return file.results.shard().index(); });
  CheckEachOnce(files);

  std::vector<proto::Results*> parts;
  parts.reserve(files.size());
  for (ShardFile& file : files) parts.push_back(&file.results);
  proto::Results merged = MergeHeaders(parts);
  merged.set_planned(parts[0]->shard().tests());
  bool other_builds = false;
  for (const proto::Results* part : parts) {
    const proto::Shard& shard = part->shard();
    other_builds = other_builds || !Difference(shard.builds(), parts[0]->shard().builds()).empty();
    if (part->incomplete())
      merged.add_notes(fmt::format("shard {}/{} was interrupted", shard.index(), shard.count()));
  }
  if (other_builds) merged.add_notes("the shards tested different builds");
  MergeResults(files, merged);
  MergeBaselines(files, merged);
  return merged;
}

}  // namespace assay
