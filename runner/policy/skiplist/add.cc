#include "runner/policy/skiplist/add.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware_tags.h"
#include "runner/policy/skiplist/edit.h"

namespace assay {
namespace {

// Puts `other` in place of each byte that is not a letter, a digit or one of `plain`.
std::string Restrict(std::string text, std::string_view plain, char other) {
  for (char& c : text) {
    const bool alphanumeric = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
    if (!alphanumeric && plain.find(c) == std::string_view::npos) c = other;
  }
  return text;
}

// The hardware condition for a new entry. It names the exact architecture, as goldens do, because a
// tag such as `avx2` would also match AVX-512 machines, which run other code.
std::string Condition(const proto::Environment& environment) {
  const std::string& architecture = environment.architecture();
  if (KindOf(environment.device()).is_simulated) return environment.device();
  if (HasArchitectureTag(environment)) return architecture;
  return "arch=" + Restrict(architecture, "_-.", '?');
}

// What one test did on one kind of hardware, over all the runs.
struct Outcomes {
  std::string file;
  std::set<proto::Cause> causes;  // Of the failures that an xfail may cover.
  bool unexcused = false;
  bool flaky = false;
  bool passed = false;
};

}  // namespace

NewEntries EntriesFor(std::span<const proto::Results> runs, const SkipLists& lists,
                      const std::string& reason, const std::string& expires) {
  if (Trim(reason).empty()) throw InputError("each entry needs a reason; add --reason 'TEXT'");
  proto::SkipListEntry common;
  common.set_reason(Printable(reason));
  if (!expires.empty()) common.set_expires(CanonicalDate(expires));
  if (common.has_expires() && common.expires() < lists.today()) {
    throw InputError(fmt::format("expected --expires to be {} or later, found {}", lists.today(),
                                 common.expires()));
  }

  NewEntries entries;
  std::map<std::pair<std::string, std::string>, Outcomes> tests;
  for (const proto::Results& run : runs) {
    for (const proto::Result& result : run.results()) {
      const proto::Environment& where = run.environments(static_cast<int>(result.environment()));
      const Applied applied = lists.Find(result.id(), where);
      if (applied[Entry::kSkip] != nullptr) continue;
      Outcomes& test = tests[{Restrict(result.id(), "/_-+=.,:", '?'), Condition(where)}];
      test.file = Restrict(where.device() + "-" + where.architecture(), "_-", '_') + ".txtpb";
      if (!result.fails_run()) {
        test.passed = test.passed || result.verdict() == proto::PASS;
      } else if (result.verdict() == proto::FLAKY) {
        test.flaky = test.flaky || applied[Entry::kFlaky] == nullptr;
      } else if (result.verdict() == proto::FAIL && CanBeExpected(result.cause())) {
        const Entry* xfail = applied[Entry::kXfail];
        test.causes.insert(result.cause());
        test.unexcused = test.unexcused || xfail == nullptr || !xfail->Covers(result.cause());
      } else {
        ++entries.unlistable;
      }
    }
  }
  for (const auto& [key, test] : tests) {
    proto::SkipListEntry fields = common;
    fields.set_test(key.first);
    fields.set_hardware(key.second);
    if (test.flaky) entries.lines[test.file].insert(FormatEntry("flaky", fields));
    if (!test.unexcused) continue;
    for (const proto::Cause cause : test.causes) fields.add_cause(cause);
    if (test.passed || test.causes.contains(proto::INTERMITTENT)) {
      fields.set_strict(false);
      if (!fields.has_expires()) fields.set_expires(DaysFromToday(kQuarantineDays));
    }
    entries.lines[test.file].insert(FormatEntry("xfail", fields));
  }
  return entries;
}

}  // namespace assay
