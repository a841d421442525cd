// A problem's inputs and the reference's answer, in a reference worker.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "assay/abi.h"
#include "runner/base/problem.h"
#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"
#include "runner/worker/accuracy/row_checksums.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

class Solution {
 public:
  // Borrows `op`. Functions throw Fault when the op's code fails.
  Solution(const Plugin::Op& op, proto::Problem problem, uint32_t seed);
  Solution(const Solution&) = delete;
  Solution& operator=(const Solution&) = delete;

  // Makes the inputs in `packed`, which has packing().input_bytes(), and then the answers.
  void Solve(std::span<std::byte> packed, bool check_all);
  // Makes the answers for inputs that come from elsewhere, one for each of the op's.
  void SolveFor(const std::vector<Doubles>& inputs, bool check_all);
  // Packed inputs, as SolveFor takes them.
  std::vector<Doubles> Unpack(std::span<const std::byte> packed) const;
  // A solution with this one's rows, and `more`. `packed` holds this one's inputs.
  std::unique_ptr<Solution> Widened(std::span<const std::byte> packed, Sample more) const;
  // In place of `answer`, which is one of this solution's, another that has `rows`.
  Answer SolvePart(const std::vector<Doubles>& inputs, const Answer& answer,
                   std::vector<RowRange> rows) const;
  // Those of the first output.
  Doubles TakeValues() && { return std::move(answers_.front().values); }

  const proto::Problem& problem() const { return problem_; }
  const Packing& packing() const { return packing_; }
  // One for each output of the op, absent ones too.
  const std::vector<Answer>& answers() const { return answers_; }
  // Null unless the op has one output, which is sampled, and can fold it.
  const RowChecksums* checksums() const { return checksums_.get(); }
  bool benign() const;

 private:
  std::vector<Doubles> MakeInputs(std::span<std::byte> packed) const;
  void SolveSample(const std::vector<Doubles>& inputs, bool check_all);
  std::vector<Answer> SolveRows(const std::vector<Doubles>& inputs, const Sample& rows) const;
  void AcceptFlushedInputs(const std::vector<Doubles>& inputs, const Sample& rows,
                           std::vector<Answer>& answers) const;
  std::vector<Answer> Evaluate(const std::vector<Doubles>& inputs, const Sample& rows) const;
  void Call(AssayOpFunction function, const std::vector<Doubles>& inputs,
            std::span<AssayValues> outputs, const AssayFolding* folding = nullptr) const;

  const Plugin::Op& op_;
  proto::Problem problem_;
  Packing packing_;
  uint32_t seed_;
  Random random_;
  int threads_;
  std::vector<Answer> answers_;
  std::unique_ptr<RowChecksums> checksums_;
  bool given_inputs_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SOLUTION_H_
