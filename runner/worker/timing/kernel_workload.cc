// A kernel on a case, made ready to be timed. Most of this file keeps a kernel from looking faster
// than it is by remembering an answer, and keeps the place of its operands from favouring one side.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runner/base/dtype.h"
#include "runner/base/hash.h"
#include "runner/base/problem.h"
#include "runner/base/random.h"
#include "runner/base/stopwatch.h"
#include "runner/device/device.h"
#include "runner/worker/ipc/protocol.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/invocation.h"
#include "runner/worker/timing/workload.h"

namespace assay {
namespace {

constexpr size_t kPage = 4096;

// Changes the low bits of a few elements of an input, differently for each call, so that a kernel
// that recognises its inputs by their contents has to do its work every time.
class LowBitFlipper {
 public:
  // Looks in the floating-point `values` for eight bytes of normal numbers, which stay normal and
  // finite whatever their low bits are.
  static std::optional<LowBitFlipper> Find(const DType& dtype, std::span<const std::byte> values);

  size_t offset() const { return offset_; }
  // The next contents of those bytes.
  uint64_t Next() {
    flipped_ = (flipped_ - mask_) & mask_;
    return word_ ^ flipped_;
  }

 private:
  size_t offset_ = 0;
  uint64_t word_ = 0;
  uint64_t mask_ = 0;
  uint64_t flipped_ = 0;
};

std::optional<LowBitFlipper> LowBitFlipper::Find(const DType& dtype,
                                                 std::span<const std::byte> values) {
  constexpr size_t kWord = sizeof(uint64_t);
  constexpr size_t kMostTries = 4096;
  LowBitFlipper flipper;
  const auto low_bits = static_cast<unsigned>(std::clamp(dtype.precision - 4, 1, 12));
  for (unsigned shift = 0; shift < 64; shift += dtype.abi.bits) {
    flipper.mask_ |= ((uint64_t{1} << low_bits) - 1) << shift;
  }
  const auto ordinary = [&](double value) {
    return std::abs(value) >= std::ldexp(1, dtype.min_exponent) &&
           std::abs(value) < dtype.highest / 2;
  };
  std::vector<double> elements(64 / dtype.abi.bits);
  const size_t words = values.size() / kWord;
  // The search starts in the middle, so that the store of the new bits is long done when the kernel
  // reads them.
  for (size_t step = 0; step < std::min(words, kMostTries); ++step) {
    flipper.offset_ = (words / 2 + step) % words * kWord;
    std::memcpy(&flipper.word_, &values[flipper.offset_], kWord);
    Decode(dtype, reinterpret_cast<const std::byte*>(&flipper.word_), 0, elements);
    if (std::ranges::all_of(elements, ordinary)) return flipper;
  }
  return {};
}

// The memory in which the operands of a timed kernel lie.
//
// The physical pages that a buffer gets decide how it collides in the caches, which moves the time
// of a memory-bound kernel by several percent. On the host, both sides of a pair therefore use the
// same pages, and each pair uses other ones. On a GPU each side has its own memory, at a random
// offset.
class OperandMemory {
 public:
  // `pages` must not be mapped again while this lives.
  OperandMemory(Device& device, const Packing& packing, const proto::TimeRequest& request,
                MemoryFile& pages);

  // One for each of the op's operands.
  const std::vector<std::span<std::byte>>& homes() const { return homes_; }
  // All of them together, or nothing if they are not shared.
  std::span<std::byte> shared() const { return shared_; }

 private:
  std::unique_ptr<Block> own_;
  std::span<std::byte> shared_;
  std::vector<std::span<std::byte>> homes_;
};

OperandMemory::OperandMemory(Device& device, const Packing& packing,
                             const proto::TimeRequest& request, MemoryFile& pages) {
  constexpr int64_t kMostSkippedPages = 512;
  std::vector<size_t> sizes;
  size_t total = 0;
  for (const Packing::Operand& operand : packing.operands()) {
    total += sizes.emplace_back(RoundUp(Buffer::Footprint(operand.bytes), kPage));
  }
  const Random random(device.is_host() ? request.shared_seed() : request.own_seed());
  const size_t offset = kPage * random.Below(0, kMostSkippedPages);
  if (device.is_host()) {
    shared_ = pages.Edit(offset + total).subspan(offset);
    // One call is far cheaper than a fault for each page. Linux before 5.14 refuses it.
    constexpr int kPopulateWrite = 23;
    madvise(shared_.data(), shared_.size(), kPopulateWrite);
  } else {
    own_ = device.Allocate(offset + total);
  }
  std::span<std::byte> rest = own_ == nullptr ? shared_ : own_->bytes().subspan(offset);
  for (const size_t size : sizes) {
    homes_.push_back(rest.first(size));
    rest = rest.subspan(size);
  }
}

// Checked calls get the true inputs. Timed calls get each floating input that is no constant
// rotated by one element, which keeps its values in the op's domain but gives another answer.
enum class Values { kShifted, kTrue };

class KernelWorkload : public Workload {
 public:
  KernelWorkload(DeviceResources& resources, const Plugin::Kernel& kernel,
                 const proto::TimeRequest& request, WorkerFiles& files)
      : device_(resources.device()),
        problem_(request.problem()),
        outputs_(files.outputs),
        memory_(device_, Packing(problem_), request, files.pages),
        invocation_(resources, kernel, problem_,
                    {.operand = "",
                     .threading = {static_cast<int>(request.threads()), 0, true},
                     .homes = memory_.homes(),
                     .own_warm_up = true}),
        packed_(files.inputs.View(invocation_.packing().input_bytes())),
        repacks_(kernel.description.reads_constants()) {
    // A warm-up on the true values would give a kernel the right answer to remember.
    std::optional<WarmUpNotice> notice;
    if (kernel.abi.warms_up != 0) notice.emplace();
    invocation_.Load(packed_, PoisonOfRun(1));
    FindInputs();
    Switch(Values::kShifted);
    Restore(1);
    const Stopwatch watch;
    device_.Execute([&] { Launch(1); });
    first_call_ns_ = watch.Nanoseconds();
  }

  StartUp start_up() const override {
    return {invocation_.prepare_ns(), first_call_ns_,
            static_cast<double>(invocation_.allocated_bytes())};
  }
  Device& device() const override { return device_; }
  bool repeats_inputs() const override {
    return !inputs_.empty() &&
           std::ranges::none_of(inputs_, [](const Input& input) { return input.shift > 0; });
  }
  bool private_memory() const override { return repacks_ || !device_.is_host(); }
  int64_t most_calls() const override { return most_calls_; }
  std::span<std::byte> host_memory() const override { return memory_.shared(); }

  void Restore(int64_t calls) override {
    batched_ |= calls > 1;
    for (Input& input : inputs_) {
      for (int64_t copy = 0; copy < (input.overwritten ? calls : 1); ++copy) {
        if (input.overwritten) Renew(input, Copy(input, copy));
        if (!input.flipper || values_ == Values::kTrue) continue;
        const uint64_t word = input.flipper->Next();
        device_.Upload(std::as_bytes(std::span(&word, 1)),
                       Copy(input, copy) + input.flipper->offset());
      }
    }
  }

  void Launch(int64_t calls) override {
    LowBitFlipper* flipper = values_ == Values::kShifted ? between_calls_ : nullptr;
    // The last call gets the operands themselves, where Verify looks.
    for (int64_t copy = calls - 1; copy >= 0; --copy) {
      if (copies_ != nullptr) {
        for (const Input& input : inputs_) {
          if (input.overwritten) invocation_.Point(input.operand, Copy(input, copy));
        }
      }
      if (flipper != nullptr) {
        const uint64_t word = flipper->Next();
        std::memcpy(flipped_bytes_, &word, sizeof word);
      }
      invocation_.Launch();
    }
  }

  // Activations move in a model, and weights do not. Each move is by a whole page, which keeps an
  // operand's alignment and most of it in the cache.
  void LaunchOnNewAddresses(int calls, const Timer& time) override {
    constexpr size_t kMostBytes = size_t{256} << 20U;
    const std::vector<Packing::Operand>& operands = invocation_.packing().operands();
    std::vector<std::pair<size_t, size_t>> places;  // An operand, and its offset in the room.
    size_t total = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].bytes == 0 || operands[i].declared->constant()) continue;
      places.emplace_back(
          i, total + reinterpret_cast<uintptr_t>(invocation_.memory(i).data()) % kPage);
      total += RoundUp(operands[i].bytes, kPage) + (calls + 1) * kPage;
    }
    if (total == 0 || total > kMostBytes) return;
    moved_ = device_.Allocate(total);
    for (int call = 0; call < calls; ++call) {
      Restore(1);
      for (const auto& [operand, offset] : places) {
        std::byte* to = moved_->bytes().data() + offset + call * kPage;
        device_.Copy(invocation_.memory(operand), to);
        invocation_.Point(operand, to);
      }
      time([&] { invocation_.Launch(); });
    }
    for (const auto& [operand, offset] : places)
      invocation_.Point(operand, invocation_.memory(operand).data());
  }

  void Verify(const proto::VerifyRequest& request, const std::function<void()>& sample,
              proto::Reply& reply) override {
    proto::RunFacts& facts = *reply.mutable_run();
    const auto keep_outputs = [&] {
      invocation_.Check();
      facts.set_runs(facts.runs() + 1);
      const uint64_t hash = invocation_.HashOutputs();
      if (std::ranges::count(request.known(), hash) + std::ranges::count(facts.hashes(), hash) > 0)
        return;
      invocation_.Store(outputs_, facts.slots_size());
      facts.add_slots(facts.runs());
      facts.add_records(invocation_.record());
      facts.add_hashes(hash);
    };
    // Timed calls differ in a few values. A kernel that overlooks those has been timed for nothing.
    if (request.one_value()) {
      const std::vector<std::byte> other =
          invocation_.WithOneOtherValue(packed_, "", Random(Hash(problem_.instance().name())));
      for (const std::span<const std::byte> inputs : {std::span(other), packed_}) {
        invocation_.Load(inputs, PoisonOfRun(1));
        device_.Execute([&] { invocation_.Launch(); });
      }
      keep_outputs();
    }
    // Runs on the shifted inputs and then on the true ones. An element that the second call does
    // not write then holds poison or the answer to other inputs, and is found wrong.
    const auto check = [&](const std::function<void()>& run) {
      invocation_.Load(packed_, PoisonOfRun(1));
      Switch(Values::kShifted);
      RunOnce();
      Switch(Values::kTrue);
      run();
      keep_outputs();
    };
    check(sample);
    // A kernel could do the work in only one call of a batch, so a single call is checked too.
    if (batched_) check([&] { RunOnce(); });
    facts.set_config(invocation_.config());
    *facts.mutable_traits() = invocation_.traits();
  }

 private:
  struct Input {
    size_t operand;
    std::span<const std::byte> values;
    std::byte* home;
    size_t shift;  // In bytes. Zero if its values never change.
    bool overwritten;
    size_t copy_offset = 0;
    std::optional<LowBitFlipper> flipper = {};
  };

  void FindInputs() {
    const std::vector<Packing::Operand>& operands = invocation_.packing().operands();
    bool has_flipper = false;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Packing::Operand& operand = operands[i];
      if (operand.declared->output() || operand.bytes == 0) continue;
      const bool varies = operand.dtype->floating() && !operand.declared->constant();
      Input& input = inputs_.emplace_back(
          Input{i, packed_.subspan(operand.offset, operand.bytes), invocation_.memory(i).data(),
                varies ? operand.dtype->Bytes(1) : 0, invocation_.Overwritten(i), copy_bytes_});
      if (input.overwritten) copy_bytes_ += RoundUp(operand.bytes, device_.alignment());
      if (!varies || has_flipper) continue;
      input.flipper = LowBitFlipper::Find(*operand.dtype, input.values.subspan(input.shift));
      has_flipper = input.flipper.has_value();
    }
    for (Input& input : inputs_) {
      if (!input.flipper || input.overwritten || !device_.is_host()) continue;
      between_calls_ = &*input.flipper;
      flipped_bytes_ = input.home + input.flipper->offset();
    }
    // A kernel that fed on its own output would drift to infinity or to zero. So each call of a
    // batch has a copy of what it overwrites, and there are as many as stay in the cache.
    const Batching batching = device_.batching();
    most_calls_ = batching.most_calls;
    if (copy_bytes_ == 0) return;
    if (!device_.is_host()) originals_ = device_.Allocate(copy_bytes_);
    most_calls_ = std::clamp(static_cast<int64_t>(batching.cached_bytes / copy_bytes_), int64_t{1},
                             most_calls_);
    if (most_calls_ > 1) copies_ = device_.Allocate(most_calls_ * copy_bytes_);
  }

  std::byte* Copy(const Input& input, int64_t copy) const {
    return copy == 0 ? input.home
                     : copies_->bytes().data() + copy * copy_bytes_ + input.copy_offset;
  }

  void Write(const Input& input, std::byte* to) const {
    const size_t shift = values_ == Values::kShifted ? input.shift : 0;
    const size_t rest = input.values.size() - shift;
    if (rest > 0) device_.Upload(input.values.last(rest), to);
    if (shift > 0) device_.Upload(input.values.first(shift), to + rest);
  }

  std::span<std::byte> Original(const Input& input) const {
    return originals_->bytes().subspan(input.copy_offset, input.values.size());
  }

  void Renew(const Input& input, std::byte* to) const {
    if (originals_ == nullptr) return Write(input, to);
    device_.Copy(Original(input), to);
  }

  void Switch(Values values) {
    values_ = values;
    for (const Input& input : inputs_) {
      if (input.shift > 0 && !input.overwritten) Write(input, input.home);
      if (input.overwritten && originals_ != nullptr) Write(input, Original(input).data());
    }
  }

  void RunOnce() {
    Restore(1);
    device_.Execute([&] { Launch(1); });
  }

  Device& device_;
  proto::Problem problem_;
  const MemoryFile& outputs_;
  OperandMemory memory_;
  std::unique_ptr<Block> moved_;  // Like the operands, it outlives the kernel's plan.
  Invocation invocation_;
  std::span<const std::byte> packed_;
  bool repacks_;

  std::vector<Input> inputs_;
  Values values_ = Values::kTrue;
  LowBitFlipper* between_calls_ = nullptr;
  std::byte* flipped_bytes_ = nullptr;
  size_t copy_bytes_ = 0;
  std::unique_ptr<Block> copies_;
  // Device copies of the overwritten inputs, to restore them without an upload.
  std::unique_ptr<Block> originals_;
  int64_t most_calls_ = 1;
  bool batched_ = false;
  double first_call_ns_ = 0;
};

}  // namespace

std::unique_ptr<Workload> MakeKernelWorkload(DeviceResources& resources,
                                             const Plugin::Kernel& kernel,
                                             const proto::TimeRequest& request,
                                             WorkerFiles& files) {
  return std::make_unique<KernelWorkload>(resources, kernel, request, files);
}

}  // namespace assay
