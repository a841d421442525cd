#include "runner/policy/golden/golden_update.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/policy/golden/golden_compare.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

bool Recordable(const proto::Result& result) {
  const proto::Accuracy& accuracy = result.accuracy();
  return PassedReference(accuracy) &&
         (accuracy.measured_verdict() == proto::PASS || ListedFlaky(result)) &&
         !accuracy.reference().input_hash().empty();
}

double LevelOf(const proto::KernelGolden& record, int output) {
  return output < record.error_size() ? record.error(output) : kNoErrorLevel;
}

// Says how `record` differs from `old`. Levels that have only drifted are put back to the old ones,
// so that diffs stay quiet and an error cannot creep up over many updates.
std::string Reconcile(const proto::KernelGolden& old, proto::KernelGolden& record) {
  if (old.op_version() != record.op_version()) {
    return fmt::format("op version {} -> {}", old.op_version(), record.op_version());
  }
  const auto text = [](double level) {
    return level == kNoErrorLevel ? "none" : fmt::format("{:.3g}", level);
  };
  std::vector<std::string> changes;
  for (int i = 0; i < std::max(old.error_size(), record.error_size()); ++i) {
    const double before = LevelOf(old, i);
    const double now = LevelOf(record, i);
    if ((before == kNoErrorLevel) != (now == kNoErrorLevel) ||
        (now != kNoErrorLevel && (ClearlyLarger(now, before) || ClearlyLarger(before, now)))) {
      changes.push_back(fmt::format("error {} -> {}", text(before), text(now)));
    } else if (i < record.error_size()) {
      record.set_error(i, before);
    }
  }
  if (old.bits() != record.bits()) {
    changes.emplace_back(record.bits().empty() ? "bits no longer recorded" : "new bits");
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

class Update {
 public:
  explicit Update(const GoldenTarget& target)
      : folder_(target.folders.back()),
        cpu_output_hashes_(target.cpu_output_hashes),
        below_(Below(target.folders)) {}

  void Add(const proto::Environment& environment, const proto::Result& result) {
    if (result.origin() == proto::EXPLORED) return;
    if (Declined(result.accuracy())) {
      RecordDeclined(environment, result);
    } else if (Recordable(result)) {
      RecordCase(result);
      RecordKernel(environment, result);
    } else if (result.accuracy().measured_verdict() != proto::SKIP) {
      ++changes_.refused;
    }
  }

  GoldenChanges Write() {
    for (const auto& [file, change] : changes_.files) RemoveStagedFiles(file.parent_path());
    std::list<StagedFile> staged;
    for (const auto& [file, change] : changes_.files) {
      const std::string text = FormatGoldens(files_[file]);
      // A file that could not be read back would be worse than none.
      CheckTextSize(file, text.size());
      ParseGoldens(text, "the new " + Shown(file));
      staged.emplace_back(file, text);
    }
    for (StagedFile& file : staged) file.Commit();
    return std::move(changes_);
  }

 private:
  static std::vector<fs::path> Below(const std::vector<fs::path>& folders) {
    std::vector<fs::path> below = DistinctFolders(folders);
    below.pop_back();
    return below;
  }

  GoldenFile& Open(const GoldenKey& key) {
    const fs::path file = folder_ / key.file;
    const auto found = files_.find(file);
    return found != files_.end() ? found->second : files_[file] = ReadGoldens(file);
  }

  // Counts a change to a record. An empty `what` means that the record is new.
  void Note(const GoldenKey& key, const std::string& what) {
    GoldenChanges::File& file = changes_.files[folder_ / key.file];
    if (what.empty()) {
      ++file.added;
    } else {
      file.changed.push_back(Printable(key.id) + ": " + what);
    }
  }

  void RecordCase(const proto::Result& result) {
    const proto::ReferenceDigest& digest = result.accuracy().reference();
    const GoldenKey key = CaseKey(result.id(), digest);
    auto& records = Open(key).references;
    const auto held = records.find(key.id);
    const bool current = held != records.end() && held->second.op_version() == digest.op_version();
    const proto::CaseGolden* old = current ? &held->second : below_.FindCase(result);
    if (old != nullptr) {
      const proto::Cause change = CompareCase(*old, digest).cause;
      if (change == proto::NONE) return;
      Note(key, change == proto::INPUTS_CHANGED ? "new inputs" : "new reference values");
    } else if (held != records.end()) {
      Note(key, fmt::format("op version {} -> {}", held->second.op_version(), digest.op_version()));
    } else {
      Note(key, "");
    }
    proto::CaseGolden& record = records[key.id];
    record.set_id(key.id);
    record.set_op_version(digest.op_version());
    record.set_inputs(digest.input_hash());
    *record.mutable_values() = digest.values();
  }

  void RecordKernel(const proto::Environment& environment, const proto::Result& result) {
    const proto::Accuracy& accuracy = result.accuracy();
    const GoldenKey key = KernelKey(result.id(), environment);
    proto::KernelGolden record;
    record.set_id(key.id);
    record.set_op_version(accuracy.reference().op_version());
    for (const proto::OutputAccuracy& output : accuracy.outputs()) {
      const bool steady = output.has_error_level() && std::isfinite(output.error_level());
      // Two decimals are enough, because a change of less than half a unit never counts.
      record.add_error(steady ? std::round(output.error_level() * 100) / 100 : kNoErrorLevel);
    }
    while (!record.error().empty() && *record.error().rbegin() == kNoErrorLevel) {
      record.mutable_error()->RemoveLast();
    }
    if ((cpu_output_hashes_ || KindOf(environment.device()).is_gpu) && !ListedFlaky(result)) {
      record.set_bits(accuracy.output_hash());
    }

    GoldenFile& file = Open(key);
    const auto held = file.tests.find(key.id);
    const proto::KernelGolden* old =
        held != file.tests.end() ? &held->second : below_.FindKernel(environment, result).record;
    std::string what;
    if (old != nullptr) {
      what = old->declined() ? "no longer declined" : Reconcile(*old, record);
      if (what.empty()) return;
    }
    Note(key, what);
    file.tests[key.id] = record;
    file.case_set = std::max(file.case_set, accuracy.reference().case_set());
    file.libraries = LibraryVersions(environment);
  }

  // A user's test gets a `declined` record, which --strict takes as consent. A built-in one gets it
  // only to cover a record in a lower folder, which cannot be removed.
  void RecordDeclined(const proto::Environment& environment, const proto::Result& result) {
    const GoldenKey key = KernelKey(result.id(), environment);
    auto& records = Open(key).tests;
    const auto held = records.find(key.id);
    const proto::KernelGolden* lower = below_.FindKernel(environment, result).record;
    const bool passes_below = lower != nullptr && !lower->declined();
    const bool needs_record = passes_below || result.from_user();
    if (held == records.end() ? !needs_record : held->second.declined()) return;
    Note(key, held != records.end() || passes_below ? "now declined" : "");
    records.erase(key.id);
    if (!needs_record) return;
    proto::KernelGolden& record = records[key.id];
    record.set_id(key.id);
    record.set_op_version(1);
    record.set_declined(true);
  }

  fs::path folder_;
  bool cpu_output_hashes_;
  GoldenStore below_;
  std::map<fs::path, GoldenFile> files_;
  GoldenChanges changes_;
};

}  // namespace

GoldenChanges UpdateGoldens(const GoldenTarget& target, std::span<const proto::Results> runs) {
  for (const proto::Results& run : runs) {
    if (run.incomplete())
      throw InputError("these results are of a run that was interrupted; goldens need a whole one");
    if (run.seed() == kGoldenSeed) continue;
    throw InputError(fmt::format(
        "goldens describe the inputs of seed {}, and these results are of seed {}; run the tests "
        "again without --seed",
        kGoldenSeed, run.seed()));
  }
  const FolderLock lock(target.folders.back());
  Update update(target);
  for (const proto::Results& run : runs) {
    for (const proto::Result& result : run.results()) {
      update.Add(run.environments(static_cast<int>(result.environment())), result);
    }
  }
  return update.Write();
}

std::string DescribeChanges(const GoldenChanges& changes) {
  std::string text;
  int64_t added = 0;
  int64_t changed = 0;
  for (const auto& [path, file] : changes.files) {
    text += fmt::format("{}: {} added, {} changed\n", Shown(path), file.added, file.changed.size());
    for (const std::string& line : file.changed) text += "  " + line + "\n";
    added += file.added;
    changed += std::ssize(file.changed);
  }
  text += changes.files.empty() ? "Goldens: nothing changed"
                                : fmt::format("Goldens: {} added and {} changed in {}", added,
                                              changed, Count(std::ssize(changes.files), "file"));
  if (changes.refused > 0) {
    text += fmt::format("; left out {} that did not pass", Count(changes.refused, "test"));
  }
  return text + ".\n";
}

}  // namespace assay
