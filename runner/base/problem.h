// Sizes and look-ups on the messages that describe a case.
#ifndef ASSAY_RUNNER_BASE_PROBLEM_H_
#define ASSAY_RUNNER_BASE_PROBLEM_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/base/dtype.h"
#include "runner/proto/worker.pb.h"

namespace assay {

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 36;

int64_t Product(std::span<const int64_t> dims);
// Zero for an absent operand.
int64_t Elements(const proto::Tensor& tensor);
// "33x768"
std::string DimsText(std::span<const int64_t> dims);
inline std::span<const int64_t> DimsOf(const proto::Tensor& tensor) {
  return {tensor.dims().data(), static_cast<size_t>(tensor.dims_size())};
}

// The index of the item with this name, or -1.
template <class Items>
int IndexOf(const Items& items, std::string_view name) {
  for (int i = 0; i < items.size(); ++i) {
    if (items[i].name() == name) return i;
  }
  return -1;
}

template <class Items>
std::vector<std::string> NamesOf(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name());
  return names;
}

// A problem's operands packed densely: inputs one after another, and outputs likewise.
class Packing {
 public:
  struct Operand {
    const proto::Operand* declared;
    const proto::Tensor* tensor;
    const DType* dtype;
    int64_t elements;
    size_t offset;
    size_t bytes;
  };

  // Borrows from `problem`.
  explicit Packing(const proto::Problem& problem);

  // One for each of the op's operands.
  const std::vector<Operand>& operands() const { return operands_; }
  size_t input_bytes() const { return input_bytes_; }
  size_t output_bytes() const { return output_bytes_; }

 private:
  std::vector<Operand> operands_;
  size_t input_bytes_ = 0;
  size_t output_bytes_ = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_PROBLEM_H_
