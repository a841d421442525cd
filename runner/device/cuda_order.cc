#include "runner/device/cuda_order.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "runner/base/fault.h"
#include "runner/base/handles.h"

namespace assay::cuda {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr size_t kMostBytes = size_t{32} << 20U;
constexpr milliseconds kPatience(20);
constexpr microseconds kHeadStart(100);

size_t TotalBytes(OrderCheck::Operands operands) {
  size_t total = 0;
  for (const std::span<std::byte> operand : operands) total += RoundUp(operand.size(), 256);
  return total;
}

}  // namespace

bool OrderCheck::Fits(Operands operands) { return TotalBytes(operands) <= kMostBytes; }

void OrderCheck::Execute(const std::function<void()>& launch, Operands operands) {
  const std::vector<Watched> watched = Watch(operands);
  for (const Watched& operand : watched) {
    context_.Copy(operand.memory, operand.contents.data());
    context_.Fill(operand.memory, operand.marker);
  }
  context_.WaitForStream("setting the operands aside");
  {
    const Gate::Hold hold(gate_, kPatience);
    for (const Watched& operand : watched) context_.Copy(operand.memory, operand.before.data());
    for (const Watched& operand : watched) context_.Copy(operand.contents, operand.memory.data());
    launch();
    for (const Watched& operand : watched) context_.Copy(operand.memory, operand.after.data());
    LetOtherStreamsRun();
  }
  context_.WaitForDevice("running the kernel");
  Judge(watched);
}

std::vector<OrderCheck::Watched> OrderCheck::Watch(Operands operands) {
  const size_t bytes = 3 * TotalBytes(operands);
  if (copies_ == nullptr || copies_->bytes().size() < bytes) {
    copies_.reset();
    copies_ = context_.Allocate(bytes);
  }
  std::span<std::byte> rest = copies_->bytes();
  const auto take = [&](size_t size) {
    return std::exchange(rest, rest.subspan(RoundUp(size, 256))).first(size);
  };
  std::vector<Watched> watched;
  for (const std::span<std::byte> operand : operands) {
    // They differ, so that a copy of one operand to another shows.
    const auto marker = static_cast<std::byte>(0x41 + watched.size());
    const size_t size = operand.size();
    if (size != 0) watched.push_back({operand, marker, take(size), take(size), take(size)});
  }
  return watched;
}

// The default stream can be asked whether it is done. Others only get a head start.
void OrderCheck::LetOtherStreamsRun() const {
  const auto deadline = std::chrono::steady_clock::now() + kPatience / 4;
  do {
    std::this_thread::sleep_for(kHeadStart);
  } while (context_.driver().cuStreamQuery(nullptr) == kNotReady &&
           std::chrono::steady_clock::now() < deadline);
}

void OrderCheck::Judge(const std::vector<Watched>& watched) {
  for (const Watched& operand : watched) {
    context_.Download(operand.before, then_);
    now_.assign(then_.size(), operand.marker);
    if (std::memcmp(then_.data(), now_.data(), now_.size()) != 0) {
      throw Fault(proto::WRONG_STREAM,
                  "wrote to an operand before its inputs had arrived, so that work is on another "
                  "stream; launch it on cuda.stream(), or make that stream wait for an event on "
                  "cuda.stream()");
    }
    context_.Download(operand.after, then_);
    context_.Download(operand.memory, now_);
    if (std::memcmp(then_.data(), now_.data(), now_.size()) != 0) {
      throw Fault(proto::WRONG_STREAM,
                  "wrote to an operand after its stream had finished, so that work is on another "
                  "stream; launch it on cuda.stream(), or make cuda.stream() wait for it");
    }
  }
}

}  // namespace assay::cuda
