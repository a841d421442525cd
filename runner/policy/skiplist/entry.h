// The entries of one skip-list file, read and checked.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_ENTRY_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_ENTRY_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runner/base/files/text_proto.h"
#include "runner/base/glob.h"
#include "runner/proto/skiplist.pb.h"

namespace assay {

inline constexpr unsigned kSkipListVersion = 1;

struct Entry {
  enum Kind { kSkip, kXfail, kFlaky, kTolerance, kThreshold, kSpeedup, kTimeLimit, kKinds };

  bool gates_speed() const { return kind > kTolerance; }

  const char* KindName() const;
  // Entries of one kind compete for a test only if this is equal: the kernel that a speedup is
  // over, or the aspect that a threshold limits.
  std::string Subject() const;
  // "xfail skiplists/acme.txtpb:3"
  std::string Name() const;
  // `today` has the form 2027-03-01.
  bool ExpiredOn(std::string_view today) const;
  // Whether this xfail must fail.
  bool strict() const { return !fields.has_strict() || fields.strict(); }
  // Whether this xfail excuses a FAIL with this cause.
  bool Covers(proto::Cause cause) const;

  Kind kind;
  proto::SkipListEntry fields;  // `expires` has the form 2027-03-01. An xfail has a cause.
  TestPattern pattern;
  std::filesystem::path file;
  Place place;
  int layer = 0;  // Which folder it is from. A higher layer outranks a lower one.
};

// Returns the entries of a file's decoded text, in their order there. Throws InputError.
std::vector<Entry> ParseSkipList(const std::string& text, const std::filesystem::path& file);

// Whether an xfail may name this cause.
bool CanBeExpected(proto::Cause cause);

// The date in UTC that is `days` from now, in the form 2027-03-01.
std::string DaysFromToday(int days);
// Turns a date that starts with its year, such as 2027/3/1, into 2027-03-01. Throws InputError.
std::string CanonicalDate(std::string_view text);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_ENTRY_H_
