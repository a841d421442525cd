// A Solution is one case as the reference worker holds it: it generates the inputs, runs the op's
// fp64 reference on them, and keeps the Answer for each output. It is made once for a case, and
// every kernel's outputs are compared with it.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/abi.h"
#include "runner/base/problem.h"
#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"
#include "runner/worker/accuracy/perturb/perturber.h"
#include "runner/worker/accuracy/row_checksums.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

class Solution {
 public:
  // Borrows `op`. The functions below throw Fault when the op's code fails.
  Solution(const Plugin::Op& op, proto::Problem problem, uint32_t seed);
  Solution(const Solution&) = delete;
  Solution& operator=(const Solution&) = delete;

  // Generates the inputs into `packed`, which has packing().input_bytes(), and computes the
  // answers. A very large case is sampled unless `check_all` is set.
  void Solve(std::span<std::byte> packed, bool check_all);
  // Only generates the inputs, and returns them as doubles too.
  std::vector<Doubles> MakeInputs(std::span<std::byte> packed) const;
  // Computes the answers for given inputs, such as those of a node in a model.
  void SolveFor(const std::vector<Doubles>& inputs, bool check_all);
  // Decodes packed inputs into the form that SolveFor takes.
  std::vector<Doubles> Unpack(std::span<const std::byte> packed) const;
  // Returns a new solution with this one's rows and `more`. `packed` holds this one's inputs.
  std::unique_ptr<Solution> Widened(std::span<const std::byte> packed, Sample more) const;
  // Computes other `rows` of the output that `answer`, one of this solution's, belongs to. Error
  // terms that the reference does not state are left out, as estimating them moves all the inputs.
  Answer SolvePart(const std::vector<Doubles>& inputs, const Answer& answer,
                   std::vector<RowRange> rows) const;
  // Returns a solution of the same rows that has no answers yet, and has the attribute `changed` if
  // that is not null. Returns null if the op rejects that, or gives it other shapes.
  std::unique_ptr<Solution> Unsolved(const proto::Attribute* changed) const;
  // The same, with its answers for `inputs`. Returns null also if the reference refuses them.
  std::unique_ptr<Solution> Varied(const std::vector<Doubles>& inputs,
                                   const proto::Attribute* changed = nullptr) const;
  // Returns a solution whose answers follow the call of a kernel that gave `record`. `packed` holds
  // this one's inputs.
  std::unique_ptr<Solution> Following(std::span<const std::byte> packed, std::string record) const;
  // Runs the reference for this solution's rows. It borrows `inputs`, which are this solution's.
  // Each `purpose` has random numbers of its own.
  InputPerturber Perturber(const std::vector<Doubles>& inputs, std::string_view purpose) const;
  // Returns why the op's validator rejects `outputs`, or nothing if it accepts them. `looseness` is
  // as in assay::RefIn.
  std::optional<std::string> Validate(const std::vector<Doubles>& inputs,
                                      const std::vector<Doubles>& outputs, double looseness) const;
  // Returns the limits of each output for a kernel with `traits`, or none if the op cannot trace
  // its reference. `closer` is as in AssayTrace.
  std::vector<TracedLimits> Trace(const std::vector<Doubles>& inputs, const proto::Traits& traits,
                                  bool closer) const;
  // Gives up the values of the first output.
  Doubles TakeValues() && { return std::move(answers_.front().values); }

  const proto::Problem& problem() const { return problem_; }
  const Plugin::Op& op() const { return op_; }
  const Packing& packing() const { return packing_; }
  // One for each output of the op, absent ones too.
  const std::vector<Answer>& answers() const { return answers_; }
  // Null unless the op has a Fold function and one output, and that output is sampled.
  const RowChecksums* checksums() const { return checksums_.get(); }
  // Whether the inputs make rounding errors independent, so that statistics apply to them.
  bool benign() const;
  // Whether only some rows were computed.
  bool sampled() const { return !rows_.empty(); }
  // Whether a kernel's outputs must be compared with what Following gives.
  bool follows() const { return std::ranges::any_of(answers_, &Answer::follows); }

  // Costly findings that depend on the case alone, so that one kernel's check can leave them for
  // the next. Each is empty until it is needed.
  struct Memo {
    std::vector<Answer> refined;
    std::vector<Doubles> conditioning;
    std::map<std::string, std::vector<TracedLimits>> traces;  // By what was asked.
  };
  Memo& memo() const { return memo_; }

 private:
  bool HasSubnormalInputs() const { return problem_.instance().recipe() == "subnormal"; }
  void SolveSample(const std::vector<Doubles>& inputs, bool check_all);
  std::vector<Answer> SolveRows(const std::vector<Doubles>& inputs, const Sample& rows) const;
  void AcceptFlushedInputs(const std::vector<Doubles>& inputs, const Sample& rows,
                           std::vector<Answer>& answers) const;
  std::vector<Answer> Evaluate(const std::vector<Doubles>& inputs, const Sample& rows) const;
  // `call` holds the fields that only `function` uses.
  int32_t TryCall(AssayOpFunction function, const std::vector<Doubles>& inputs,
                  std::span<AssayValues> outputs, AssayOpCall call, std::string& message) const;
  void Call(AssayOpFunction function, const std::vector<Doubles>& inputs,
            std::span<AssayValues> outputs, const AssayFolding* folding = nullptr) const;

  const Plugin::Op& op_;
  proto::Problem problem_;
  Packing packing_;
  uint32_t seed_;
  Random random_;
  int threads_;
  Sample rows_;
  std::vector<Answer> answers_;
  mutable Memo memo_;
  std::unique_ptr<RowChecksums> checksums_;
  bool given_inputs_ = false;
  std::string record_;
};

// Solves the case's rehearsals. Throws Fault, with the cause TOO_LARGE, once one is so slow that
// the case itself would take seconds, or far longer if the reference is quadratic.
void Rehearse(const Plugin::Op& op, const proto::Problem& problem);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_
