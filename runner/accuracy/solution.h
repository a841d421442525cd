// A problem's inputs and the reference's answer, in a reference worker.
#ifndef ASSAY_RUNNER_ACCURACY_SOLUTION_H_
#define ASSAY_RUNNER_ACCURACY_SOLUTION_H_

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "assay/abi.h"
#include "runner/accuracy/random.h"
#include "runner/base/problem.h"
#include "runner/worker/plugin.h"

namespace assay {

// Zeros, of which a large array's untouched pages cost nothing.
class Doubles {
 public:
  Doubles() = default;  // Its data is null.
  explicit Doubles(int64_t count);

  // The same values, for as long as this array lives.
  Doubles Borrow() const;

  std::span<double> span() const { return values_; }
  double* data() const { return values_.data(); }
  double& operator[](int64_t index) const { return values_[index]; }

 private:
  struct Free {
    void operator()(double* data) const { std::free(data); }
  };
  std::unique_ptr<double, Free> owned_;
  std::span<double> values_;
};

struct RowRange {
  int64_t begin;
  int64_t end;
};

// What the reference says of one output. See assay::RefOut.
struct Answer {
  explicit Answer(const Packing::Operand& output);

  Packing::Operand operand;
  int64_t width;
  std::vector<RowRange> rows;  // Those computed, in order.
  Doubles values;
  Doubles magnitude;
  Doubles sensitivity;
  Doubles staged;
  int64_t terms = -1;
  uint32_t flags = 0;
  std::multimap<int64_t, double> alternatives;
  std::set<int64_t> ignored;
};

// Makes this process keep the arrays that it frees, for the next case.
void KeepFreedArrays();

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
  // Those of the first output.
  Doubles TakeValues() && { return std::move(answers_.front().values); }

  const proto::Problem& problem() const { return problem_; }
  const Packing& packing() const { return packing_; }
  // One for each output of the op, absent ones too.
  const std::vector<Answer>& answers() const { return answers_; }
  bool benign() const;

 private:
  std::vector<Doubles> MakeInputs(std::span<std::byte> packed) const;
  void AcceptFlushedInputs(const std::vector<Doubles>& inputs, const std::vector<RowRange>& rows);
  std::vector<Answer> Evaluate(const std::vector<Doubles>& inputs,
                               const std::vector<RowRange>& rows) const;
  void Call(AssayOpFunction function, const std::vector<Doubles>& inputs,
            std::span<AssayValues> outputs) const;

  const Plugin::Op& op_;
  proto::Problem problem_;
  Packing packing_;
  Random random_;
  std::vector<Answer> answers_;
  bool made_inputs_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_SOLUTION_H_
