#include "runner/worker/kernel/batch_invariance.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>

#include "runner/base/batch.h"
#include "runner/base/fault.h"
#include "runner/worker/ipc/protocol.h"
#include "runner/worker/kernel/runs.h"

namespace assay {
namespace {

// Another order of summation may change only one bf16 row in fifty, so each size of batch is tried
// on this many rows, in at most this many calls. With a prefix, each call has a shape of its own.
constexpr int64_t kRowsPerSize = 384;
constexpr int64_t kMostCalls = 192;
constexpr int64_t kMostPrefixCalls = 128;

// A row of the whole batch that got other bits in a part.
struct Difference {
  std::string output;
  int64_t row;
  double whole;
  double part;
};

class BatchTester {
 public:
  BatchTester(DeviceResources& resources, const Plugin::Kernel& kernel,
              const proto::Problem& problem, const proto::BatchCut& cut,
              std::span<const std::byte> inputs, Invocation& whole)
      : resources_(resources),
        kernel_(kernel),
        problem_(problem),
        cut_(cut),
        inputs_(inputs),
        packing_(whole.packing()),
        length_(BatchLength(problem.instance(), cut)),
        outputs_(cut.axes_size()) {
    for (int i = 0; i < cut.axes_size(); ++i) {
      const Packing::Operand& operand = packing_.operands()[i];
      if (cut.axes(i) < 0) continue;
      if (Product(DimsOf(*operand.tensor).subspan(cut.axes(i) + 1)) * operand.dtype->abi.bits % 8 !=
          0)
        throw Fault(proto::DECLINED, "its rows share bytes, and cannot be taken apart");
      if (!operand.declared->output()) continue;
      const std::span<const std::byte> values = whole.Read(i);
      outputs_[i].assign(values.begin(), values.end());
    }
  }

  std::string Find() {
    const bool prefix = !cut_.prefix_axes().empty();
    if (const auto moved = prefix ? std::nullopt : Try({1, length_})) {
      return fmt::format("{}; its place in the batch of {} is all that changed", Describe(*moved),
                         Rows(length_));
    }
    compared_ = false;
    int64_t first = 0;
    for (const int64_t count : Counts()) {
      const int64_t calls =
          std::min({(std::min(kRowsPerSize, length_) + count - 1) / count, kMostCalls,
                    prefix ? std::max(kMostPrefixCalls / count, int64_t{1}) : kMostCalls});
      for (int64_t call = 0; call < calls; ++call) {
        // Parts with a prefix cannot wrap around, and are spread to meet short and long ones.
        first = prefix ? (length_ - count) * (call + 1) / calls : (first + count) % length_;
        if (const auto difference = Try({first, count}))
          return Explain({first, count}, *difference);
        if (declined_) break;
      }
    }
    if (!compared_) throw Fault(proto::DECLINED, "it takes no smaller batch to compare with");
    return "";
  }

 private:
  std::set<int64_t> Counts() const {
    std::set<int64_t> counts = {length_ / 2};
    for (int64_t power = 1; power < length_; power *= 2)
      counts.insert({power, std::min(power + 1, length_ - 1)});
    for (int64_t power = 4; power < std::min<int64_t>(length_, 512); power *= 2)
      counts.insert({power - 1, power / 4 * 3});
    return counts;
  }

  std::string Rows(int64_t count) const { return fmt::format("{} = {}", cut_.size(), count); }

  static std::string Describe(const Difference& difference) {
    return fmt::format("{}: row {} has other bits, such as {:.9g} for {:.9g}", difference.output,
                       difference.row, difference.part, difference.whole);
  }

  // Looks for the size of batch at which the differing row gets the whole batch's bits.
  std::string Explain(BatchPart part, const Difference& difference) {
    int64_t differs = part.count;
    int64_t same = length_;
    const auto differs_in = [&](int64_t count) {
      const int64_t first =
          cut_.prefix_axes().empty() ? part.first : std::min(part.first, length_ - count);
      return Try({first, count}).has_value();
    };
    // Declined sizes tell nothing, so the steps are first those that any kernel takes.
    for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length_))); step > 0;
         step /= 2) {
      const int64_t count = (differs / step + 1) * step;
      if (count >= same) continue;
      const bool other = differs_in(count);
      if (!declined_) (other ? differs : same) = count;
    }
    return fmt::format("{}; that is at {} against {}{}; the bits change between {} and {}",
                       Describe(difference), Rows(part.count), Rows(length_),
                       cut_.prefix_axes().empty() ? "" : ", as in decoding against a prefill",
                       Rows(differs), Rows(same));
  }

  std::optional<Difference> Try(BatchPart part) {
    if (!invocation_ || part.count != count_ || !cut_.prefix_axes().empty()) {
      invocation_.reset();
      count_ = part.count;
      smaller_ = CutProblem(problem_, cut_, part);
      invocation_.emplace(resources_, kernel_, smaller_,
                          Invocation::Options{.operand = "", .threading = {kAccuracyThreads}});
    }
    const std::vector<std::byte> inputs =
        CutInputs(packing_, invocation_->packing(), cut_, part.first, inputs_.data());
    declined_ = false;
    try {
      invocation_->Load(inputs, PoisonOfRun(1));
      invocation_->Execute();
    } catch (const Fault& fault) {
      if (fault.cause() != proto::DECLINED)
        throw Fault(fault.cause(), fmt::format("at {}: {}", Rows(part.count), fault.what()));
      invocation_.reset();
      declined_ = true;
      return std::nullopt;
    }
    compared_ = true;
    std::optional<Difference> difference;
    for (int i = 0; i < cut_.axes_size() && !difference; ++i) {
      if (!outputs_[i].empty()) difference = Compare(i, part, *invocation_);
    }
    // Prepare may have read a constant that differs from part to part.
    if (kernel_.description.reads_constants() && CutsConstant()) invocation_.reset();
    return difference;
  }

  bool CutsConstant() const {
    for (int i = 0; i < cut_.axes_size(); ++i) {
      if (cut_.axes(i) >= 0 && problem_.op().operands(i).constant()) return true;
    }
    return false;
  }

  std::optional<Difference> Compare(int index, BatchPart part, Invocation& invocation) const {
    const Packing::Operand& all = packing_.operands()[index];
    const Packing::Operand& some = invocation.packing().operands()[index];
    const int axis = cut_.axes(index);
    std::vector<std::byte> expected(some.bytes);
    CutTensor(*all.tensor, *some.tensor, axis, part.first, all.dtype->abi.bits,
              outputs_[index].data(), expected.data());
    const std::span<const std::byte> got = invocation.Read(index);
    if (std::ranges::equal(got, expected)) return std::nullopt;
    for (int64_t i = 0; i < some.elements; ++i) {
      double whole = 0;
      double here = 0;
      Decode(*all.dtype, expected.data(), i, {&whole, 1});
      Decode(*all.dtype, got.data(), i, {&here, 1});
      if (std::bit_cast<uint64_t>(whole) == std::bit_cast<uint64_t>(here) ||
          (std::isnan(whole) && std::isnan(here)))
        continue;
      const int64_t row = i / Product(DimsOf(*some.tensor).subspan(axis + 1)) % part.count;
      return Difference{all.declared->name(), (part.first + row) % length_, whole, here};
    }
    return std::nullopt;
  }

  DeviceResources& resources_;
  const Plugin::Kernel& kernel_;
  const proto::Problem& problem_;
  const proto::BatchCut& cut_;
  std::span<const std::byte> inputs_;
  const Packing& packing_;
  int64_t length_;
  std::vector<std::vector<std::byte>> outputs_;  // Of the whole batch, for those that have rows.

  proto::Problem smaller_;
  std::optional<Invocation> invocation_;  // Of `smaller_`, which has `count_` rows.
  int64_t count_ = 0;
  bool declined_ = false;  // The last part.
  bool compared_ = false;
};

}  // namespace

std::string FindBatchDependence(DeviceResources& resources, const Plugin::Kernel& kernel,
                                const proto::Problem& problem, const proto::BatchCut& cut,
                                std::span<const std::byte> inputs, Invocation& whole) {
  return BatchTester(resources, kernel, problem, cut, inputs, whole).Find();
}

}  // namespace assay
