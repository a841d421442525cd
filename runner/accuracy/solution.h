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
#include "runner/base/problem.h"
#include "runner/base/random.h"
#include "runner/worker/plugin.h"

namespace assay {

// Zeros, of which a large array's untouched pages cost nothing. They are aligned to a cache line,
// because the order in which a vectorised reference sums depends on that.
class Doubles {
 public:
  Doubles() = default;  // Its data is null.
  // A large array gets huge pages, which are several times cheaper to touch, unless it is `sparse`.
  explicit Doubles(int64_t count, bool sparse = false);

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

// The rows to compute, for each output of an op. None means all.
using Sample = std::vector<std::vector<RowRange>>;

// What the reference says of one output. See assay::RefOut.
struct Answer {
  explicit Answer(const Packing::Operand& output, bool sampled = false);

  Packing::Operand operand;
  int64_t width;               // Of a row. See SampledWidth.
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
  // Packed inputs, as SolveFor takes them.
  std::vector<Doubles> Unpack(std::span<const std::byte> packed) const;
  // A solution with this one's rows, and `more`. `packed` holds this one's inputs.
  std::unique_ptr<Solution> Widened(std::span<const std::byte> packed, Sample more) const;
  // Those of the first output.
  Doubles TakeValues() && { return std::move(answers_.front().values); }

  const proto::Problem& problem() const { return problem_; }
  const Packing& packing() const { return packing_; }
  // One for each output of the op, absent ones too.
  const std::vector<Answer>& answers() const { return answers_; }
  bool benign() const;

 private:
  std::vector<Doubles> MakeInputs(std::span<std::byte> packed) const;
  Sample Rows(bool check_all) const;
  void SolveRows(const std::vector<Doubles>& inputs, const Sample& rows);
  void AcceptFlushedInputs(const std::vector<Doubles>& inputs, const Sample& rows);
  std::vector<Answer> Evaluate(const std::vector<Doubles>& inputs, const Sample& rows) const;
  void Call(AssayOpFunction function, const std::vector<Doubles>& inputs,
            std::span<AssayValues> outputs) const;

  const Plugin::Op& op_;
  proto::Problem problem_;
  Packing packing_;
  uint32_t seed_;
  Random random_;
  int threads_;
  std::vector<Answer> answers_;
  bool given_inputs_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_SOLUTION_H_
