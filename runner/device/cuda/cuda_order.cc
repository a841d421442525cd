#include "runner/device/cuda/cuda_order.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "runner/base/fault.h"
#include "runner/base/handles.h"

namespace assay::cuda {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr milliseconds kHoldTimeout(20);
// A kernel that waits for its own stream, as `.item()` does, ends that stream's hold. The default
// stream stays blocked beyond that, so that what the kernel then puts there still comes late.
constexpr milliseconds kDefaultHoldTimeout(40);
// Processes take turns of a few milliseconds on a GPU, and the other jobs may each have one first.
constexpr milliseconds kLongestTurn(10);
constexpr microseconds kHeadStart(100);

// Copies of up to this size are always made, and their memory is kept for the next test.
constexpr size_t kKeptBytes = size_t{96} << 20U;
// Larger ones may take this share of the free memory, which leaves room for the other jobs' copies.
constexpr size_t kFreeShare = 8;
// Each stretch queues three copies, and a blocked stream has room for about a thousand entries.
constexpr size_t kMostStretches = 192;
constexpr size_t kStretchesEach = 64;
constexpr size_t kStretchBytes = size_t{64} << 10U;

bool IsLarge(std::span<std::byte> operand) {
  return operand.size() > kStretchesEach * kStretchBytes;
}

// Without `stretches`, the parts cover all of it.
std::vector<std::span<std::byte>> PartsOf(std::span<std::byte> operand, size_t stretches) {
  if (operand.empty()) return {};
  if (stretches == 0 || !IsLarge(operand)) return {operand};
  std::vector<std::span<std::byte>> parts;
  const size_t step = (operand.size() - kStretchBytes) / (stretches - 1) / 256 * 256;
  for (size_t i = 0; i + 1 < stretches; ++i)
    parts.push_back(operand.subspan(i * step, kStretchBytes));
  parts.push_back(operand.last(kStretchBytes));
  return parts;
}

}  // namespace

bool OrderCheck::Execute(const std::function<void()>& launch, Operands operands,
                         bool default_last) {
  const std::vector<Watched> watched = Watch(operands);
  for (const Watched& operand : watched) {
    context_.Copy(operand.memory, operand.contents.data());
    context_.Fill(operand.memory, operand.marker);
  }
  context_.WaitForStream("setting the operands aside");
  const bool holds_default = default_last && context_.stream() != nullptr;
  std::optional<BlockingKernel::Hold> default_held;
  if (holds_default) default_held.emplace(blocker_, nullptr, kDefaultHoldTimeout);
  {
    const BlockingKernel::Hold hold(blocker_, context_.stream(), kHoldTimeout);
    for (const Watched& operand : watched) context_.Copy(operand.memory, operand.before.data());
    for (const Watched& operand : watched) context_.Copy(operand.contents, operand.memory.data());
    launch();
    for (const Watched& operand : watched) context_.Copy(operand.memory, operand.after.data());
    // The default stream can be asked whether it is done. Others only get a head start, from the
    // moment that the GPU is seen to work for this process.
    blocker_.LaunchNothing(free_stream_.get());
    LetRun(free_stream_.get());
    std::this_thread::sleep_for(kHeadStart);
    if (!default_held && context_.stream() != nullptr) LetRun(nullptr);
  }
  if (default_held) LetRun(context_.stream());
  default_held.reset();
  context_.WaitForDevice("running the kernel");
  const std::unique_ptr<Block> freed =
      copies_->bytes().size() > kKeptBytes ? std::move(copies_) : nullptr;
  ThrowIfUnordered(watched);
  return !(holds_default && blocker_.GaveUp(nullptr));
}

std::vector<OrderCheck::Watched> OrderCheck::Watch(Operands operands) {
  size_t all = 0;
  for (const std::span<std::byte> operand : operands) all += 3 * operand.size();
  const bool whole = all <= kKeptBytes || all <= context_.FreeBytes() / kFreeShare;
  const size_t large = std::max<size_t>(std::ranges::count_if(operands, IsLarge), 1);
  const size_t stretches =
      whole ? 0 : std::clamp<size_t>(kMostStretches / large, 2, kStretchesEach);
  std::vector<Watched> watched;
  size_t bytes = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (const std::span<std::byte> part : PartsOf(operands[i], stretches)) {
      // Markers differ, so that a copy of one operand to another shows.
      watched.push_back({part, static_cast<std::byte>(0x41 + i), {}, {}, {}});
      bytes += 3 * RoundUp(part.size(), 256);
    }
  }
  if (copies_ == nullptr || copies_->bytes().size() < bytes) {
    copies_.reset();
    copies_ = context_.Allocate(bytes);
  }
  std::span<std::byte> rest = copies_->bytes();
  for (Watched& part : watched) {
    const size_t size = part.memory.size();
    for (std::span<std::byte>* copy : {&part.contents, &part.before, &part.after})
      *copy = std::exchange(rest, rest.subspan(RoundUp(size, 256))).first(size);
  }
  return watched;
}

// Gives `stream` time to finish. It may rightly be waiting for a blocked stream, so the wait is
// short.
void OrderCheck::LetRun(Handle stream) const {
  const auto deadline = std::chrono::steady_clock::now() + kLongestTurn;
  while (context_.driver().cuStreamQuery(stream) == kNotReady &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
}

void OrderCheck::ThrowIfUnordered(const std::vector<Watched>& watched) const {
  std::vector<MemoryComparer::Pair> early;
  std::vector<MemoryComparer::Pair> late;
  for (const Watched& operand : watched) {
    // The contents have been used, so their memory can hold the markers to compare with.
    context_.Fill(operand.contents, operand.marker);
    early.emplace_back(operand.before, operand.contents);
    late.emplace_back(operand.after, operand.memory);
  }
  if (comparer_.AnyDiffer(early)) {
    throw Fault(proto::WRONG_STREAM,
                "wrote to an operand before its inputs had arrived, so that work is on another "
                "stream; launch it on cuda.stream(), make that stream wait for an event on "
                "cuda.stream(), or, if it is the default stream, declare the trait default_stream");
  }
  if (comparer_.AnyDiffer(late)) {
    throw Fault(proto::WRONG_STREAM,
                "wrote to an operand after its stream had finished, so that work is on another "
                "stream; launch it on cuda.stream(), make cuda.stream() wait for it, or, if it is "
                "the default stream, declare the trait default_stream");
  }
}

}  // namespace assay::cuda
