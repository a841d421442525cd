#include "runner/policy/skiplist/entry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

#include "runner/base/aspects.h"
#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/device/hardware.h"

namespace assay {
namespace {

constexpr std::array<const char*, Entry::kKinds> kKindNames = {
    "skip", "xfail", "flaky", "tolerance", "threshold", "speedup", "time_limit"};
constexpr size_t kMaxPatternBytes = 1000;

std::string FormatDate(std::chrono::year_month_day date) {
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

void CheckPattern(std::string_view test) {
  if (test.empty()) {
    throw InputError(R"(this entry names no tests; add test: "op/kernel/*", or "*" for all)");
  }
  if (test.size() > kMaxPatternBytes) {
    throw InputError(fmt::format("expected a test pattern of at most {} bytes, found {}",
                                 kMaxPatternBytes, test.size()));
  }
  if (test.find_first_of("[]{}|^$\\ ") != std::string_view::npos || Printable(test) != test) {
    throw InputError(fmt::format(
        "expected one glob with no wildcards but * and ?, found `{}`; write an entry for each",
        test));
  }
  const bool whole = std::ranges::count(test, '/') >= 3 && !test.ends_with('/');
  if (!whole && test.find('*') == std::string_view::npos) {
    throw InputError(
        fmt::format("`{0}` cannot match a whole id, op/kernel/dtype/case; did you mean `{0}{1}*`?",
                    test, test.ends_with('/') ? "" : "/"));
  }
}

void CheckXfail(proto::SkipListEntry& fields) {
  if (fields.cause().empty()) fields.add_cause(proto::MISMATCH);
  const bool strict = !fields.has_strict() || fields.strict();
  for (const int number : fields.cause()) {
    const auto cause = static_cast<proto::Cause>(number);
    if (cause == proto::NONDETERMINISTIC) {
      throw InputError("an xfail does not cover differing bits; write a `flaky` entry");
    }
    if (!CanBeExpected(cause)) {
      throw InputError(fmt::format(
          "expected a kernel's failure such as MISMATCH, CRASH or TIMEOUT as the cause, found {}; "
          "a change from the goldens is accepted with --update-goldens",
          proto::Cause_IsValid(number) ? proto::Cause_Name(cause) : std::to_string(number)));
    }
    if (cause == proto::INTERMITTENT && strict) {
      throw InputError("an INTERMITTENT failure may not happen; add `strict: false` and `expires`");
    }
  }
  if (!strict && !fields.has_expires()) {
    throw InputError(R"(an xfail with `strict: false` must expire; add expires: "YYYY-MM-DD")");
  }
}

void CheckTolerance(const proto::SkipListEntry& fields) {
  if (fields.has_scale() && !(std::isfinite(fields.scale()) && fields.scale() >= 1)) {
    throw InputError(fmt::format(
        "expected a finite `scale` of 1 or more, found {}; a tolerance only widens the limits",
        fields.scale()));
  }
  for (const auto& [name, value] : {std::pair{"atol", fields.atol()}, {"rtol", fields.rtol()}}) {
    if (std::isfinite(value) && value >= 0) continue;
    throw InputError(fmt::format("expected a finite `{}` of 0 or more, found {}", name, value));
  }
  if (!fields.has_scale() && !fields.has_atol() && !fields.has_rtol()) {
    throw InputError("this tolerance changes nothing; add `scale`, or `atol` and `rtol`");
  }
}

// Checks that a speed gate has its own number, and that no other kind of entry has it.
void CheckGate(Entry::Kind kind, proto::SkipListEntry& fields) {
  struct Number {
    Entry::Kind kind;
    const char* name;
    bool present;
    double value;
    const char* example;
  };
  for (const Number& number :
       {Number{Entry::kThreshold, "percent", fields.has_percent(), fields.percent(), "20"},
        {Entry::kSpeedup, "at_least", fields.has_at_least(), fields.at_least(), "1.5"},
        {Entry::kTimeLimit, "ms", fields.has_ms(), fields.ms(), "0.25"}}) {
    if (number.kind != kind && number.present) {
      throw InputError(fmt::format("`{}` belongs to {} entries, not to {}", number.name,
                                   kKindNames[number.kind], kKindNames[kind]));
    }
    if (number.kind != kind || (std::isfinite(number.value) && number.value > 0)) continue;
    throw InputError(fmt::format("expected a finite `{0}` above 0, such as `{0}: {1}`, found {2}",
                                 number.name, number.example,
                                 number.present ? fmt::format("{}", number.value) : "none"));
  }
  if (!fields.has_over()) return;
  if (kind != Entry::kSpeedup)
    throw InputError(fmt::format("`over` belongs to speedup entries, not to {}", kKindNames[kind]));
  fields.set_over(Printable(Trim(fields.over())));
}

void CheckAspect(Entry::Kind kind, proto::SkipListEntry& fields) {
  if (!fields.has_of()) return;
  if (kind != Entry::kThreshold)
    throw InputError(fmt::format("`of` belongs to threshold entries, not to {}", kKindNames[kind]));
  fields.set_of(Lower(Trim(fields.of())));
  if (FindAspect(fields.of()) < kAspects.size()) return;
  std::vector<std::string> names;
  names.reserve(kAspects.size());
  for (const Aspect& aspect : kAspects) names.emplace_back(aspect.name);
  throw InputError(fmt::format("expected `of` to be one of {}, found `{}`{}",
                               fmt::join(names, ", "), Printable(fields.of()),
                               DidYouMean(fields.of(), names)));
}

void CheckAndComplete(Entry::Kind kind, proto::SkipListEntry& fields) {
  CheckPattern(Trim(fields.test()));
  if (Trim(fields.reason()).empty()) {
    throw InputError(R"(this entry has no reason; add reason: "why it is needed")");
  }
  fields.set_reason(Printable(fields.reason()));
  HardwareMatches(fields.hardware(), {});
  if (fields.has_expires()) fields.set_expires(CanonicalDate(fields.expires()));
  if (kind != Entry::kXfail && (!fields.cause().empty() || fields.has_strict())) {
    throw InputError(
        fmt::format("`cause` and `strict` belong to xfail entries, not to {}", kKindNames[kind]));
  }
  if (kind != Entry::kTolerance && (fields.has_scale() || fields.has_atol() || fields.has_rtol())) {
    throw InputError(fmt::format(
        "`scale`, `atol` and `rtol` belong to tolerance entries, not to {}", kKindNames[kind]));
  }
  CheckGate(kind, fields);
  CheckAspect(kind, fields);
  if (kind == Entry::kXfail) CheckXfail(fields);
  if (kind == Entry::kTolerance) CheckTolerance(fields);
}

}  // namespace

const char* Entry::KindName() const { return kKindNames[kind]; }

std::string Entry::Subject() const { return Lower(fields.over()) + fields.of(); }

std::string Entry::Name() const { return fmt::format("{} {}", KindName(), place.Name()); }

bool Entry::ExpiredOn(std::string_view today) const {
  return fields.has_expires() && fields.expires() < today;
}

bool Entry::Covers(proto::Cause cause) const {
  return std::ranges::any_of(fields.cause(), [&](int listed) {
    // Chance decides whether an occasional wrong answer repeats, and so which cause it gets.
    const auto wrong = [](int c) { return c == proto::MISMATCH || c == proto::INTERMITTENT; };
    return listed == cause || (!strict() && wrong(listed) && wrong(cause));
  });
}

std::vector<Entry> ParseSkipList(const std::string& text, const std::filesystem::path& file) {
  proto::SkipListFile list;
  Places places = ParseTextProto(text, Shown(file), kSkipListVersion, list);
  std::vector<Entry> entries;
  for (const auto& [kind, all] : {std::pair{Entry::kSkip, &list.skip()},
                                  {Entry::kXfail, &list.xfail()},
                                  {Entry::kFlaky, &list.flaky()},
                                  {Entry::kTolerance, &list.tolerance()},
                                  {Entry::kThreshold, &list.threshold()},
                                  {Entry::kSpeedup, &list.speedup()},
                                  {Entry::kTimeLimit, &list.time_limit()}}) {
    for (int i = 0; i < all->size(); ++i) {
      const proto::SkipListEntry& fields = all->Get(i);
      entries.push_back(
          {kind, fields, TestPattern(fields.test()), file, places[kKindNames[kind]][i]});
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.place.begin; });
  for (Entry& entry : entries) {
    try {
      CheckAndComplete(entry.kind, entry.fields);
    } catch (const InputError& error) {
      entry.place.Refuse(error.what());
    }
  }
  return entries;
}

bool CanBeExpected(proto::Cause cause) {
  // In result.proto, the causes of FAIL are those numbered below NONDETERMINISTIC.
  return proto::Cause_IsValid(cause) && cause != proto::NONE && cause < proto::NONDETERMINISTIC &&
         cause != proto::NO_GOLDEN && cause != proto::INPUTS_CHANGED &&
         cause != proto::REFERENCE_CHANGED;
}

std::string DaysFromToday(int days) {
  return FormatDate(std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()) +
                    std::chrono::days(days));
}

std::string CanonicalDate(std::string_view text) {
  std::string dashed(Trim(text));
  std::ranges::replace(dashed, '/', '-');
  std::ranges::replace(dashed, '.', '-');
  const std::vector<std::string> parts = Split(dashed, '-');
  std::array<unsigned, 3> numbers = {};
  bool valid = parts.size() == 3 && parts[0].size() == 4;
  for (size_t i = 0; valid && i < 3; ++i) {
    const char* end = parts[i].data() + parts[i].size();
    valid = std::from_chars(parts[i].data(), end, numbers[i]).ptr == end &&
            (i == 0 || parts[i].size() <= 2);
  }
  const std::chrono::year_month_day date(std::chrono::year(static_cast<int>(numbers[0])),
                                         std::chrono::month(numbers[1]),
                                         std::chrono::day(numbers[2]));
  if (!valid || !date.ok()) {
    throw InputError(fmt::format("expected a date as YYYY-MM-DD, such as 2027-03-01, found `{}`",
                                 Printable(text)));
  }
  return FormatDate(date);
}

}  // namespace assay
