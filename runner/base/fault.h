// How a step inside a worker ends early.
#ifndef ASSAY_RUNNER_BASE_FAULT_H_
#define ASSAY_RUNNER_BASE_FAULT_H_

#include <stdexcept>
#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

// The worker catches this and replies with it as a fact.
class Fault : public std::runtime_error {
 public:
  Fault(proto::Cause cause, const std::string& message)
      : std::runtime_error(message), cause_(cause) {}

  proto::Cause cause() const { return cause_; }

 private:
  proto::Cause cause_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_FAULT_H_
