// A gap is something that a run was asked to check, and has no evidence for. Like a cause, it is a
// fact: verdict/account.h decides whether it fails the run.
#ifndef ASSAY_RUNNER_BASE_GAP_H_
#define ASSAY_RUNNER_BASE_GAP_H_

#include <string>

#include "runner/base/text.h"
#include "runner/proto/result.pb.h"

namespace assay {

inline proto::Gap MakeGap(proto::Gap::Kind kind, const std::string& message, int64_t count = 1) {
  proto::Gap gap;
  gap.set_kind(kind);
  gap.set_message(Printable(message));
  gap.set_count(count);
  return gap;
}

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_GAP_H_
