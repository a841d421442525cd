// The cases that are being generated for one op, and the turning of points into more of them.
#ifndef ASSAY_RUNNER_WORKER_CASES_CASE_SET_H_
#define ASSAY_RUNNER_WORKER_CASES_CASE_SET_H_

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "runner/base/space/space.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

class CaseSet {
 public:
  // Built-in kernels are many, so in a default run they get no case that costs more than this.
  static constexpr double kCostly = 3e5;

  // Borrows both.
  CaseSet(const Plugin::Op& op, const proto::Space& space) : op_(op), space_(space) {}

  // The point's case, with the words `more` added to its name. Nothing if the op rejects it.
  std::optional<proto::Case> Resolve(const Point& point, const std::string& more = "") const;
  // Whether the case is of a kind whose limits are often too wide to check anything, as when its
  // outputs are a few long sums that may cancel.
  bool MayBeWeak(const proto::Case& instance) const;
  // As CostOf, with a guess at the operations of an op that does not count them.
  double Cost(const Point& point, const proto::Case& instance) const;
  // The cost of the smallest case, which is large for a kernel that takes only whole tiles.
  double LeastCost() const;

  bool Has(const proto::Case& instance) const { return by_name_.contains(instance.name()); }
  // Returns the case of that name, which may have been there before.
  proto::Case& Add(proto::Case instance);

  const Plugin::Op& op() const { return op_; }
  const proto::Space& space() const { return space_; }
  std::deque<proto::Case>& cases() { return cases_; }

 private:
  const Plugin::Op& op_;
  const proto::Space& space_;
  std::deque<proto::Case> cases_;
  std::map<std::string, proto::Case*> by_name_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_CASE_SET_H_
