#include "runner/worker/kernel/invocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/base/layouts.h"
#include "runner/base/stopwatch.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

DeviceResources& OnStreamOf(const Plugin::Kernel& kernel, DeviceResources& resources) {
  resources.device().UseDefaultStream(kernel.description.traits().default_stream());
  return resources;
}

}  // namespace

Invocation::Invocation(DeviceResources& resources, const Plugin::Kernel& kernel,
                       const proto::Problem& problem, Options options)
    : resources_(resources),
      packing_(problem),
      options_(std::move(options)),
      call_(OnStreamOf(kernel, resources), kernel, problem, options_.threading) {
  for (size_t i = 0; i < packing_.operands().size(); ++i) {
    if (!packing_.operands()[i].tensor->present()) {
      operands_.push_back(nullptr);
      continue;
    }
    const int shared = call_.SharedInput(i);
    operands_.push_back(shared >= 0 ? operands_[shared] : &NewBuffer(i));
    call_.Set(i, operands_[i]->tensor());
  }
}

Buffer& Invocation::NewBuffer(size_t index) {
  const Packing::Operand& operand = packing_.operands()[index];
  const std::string& name = operand.declared->name();
  const std::span<const int64_t> dims = DimsOf(*operand.tensor);
  const bool takes_layout = options_.operand.empty()
                                ? TakesLayout(call_.traits(), *operand.declared, *operand.dtype,
                                              *operand.tensor, options_.layout)
                                : name == options_.operand;
  const auto layout = takes_layout ? options_.layout : proto::Variant::DENSE;
  Buffer::Spec spec = {name, operand.dtype, {dims.begin(), dims.end()}, layout, options_.at_fence};
  for (size_t i = index; i < options_.homes.size(); ++i) {
    const bool writes_over =
        packing_.operands()[i].tensor->present() && call_.SharedInput(i) == static_cast<int>(index);
    if (i == index || writes_over) spec.home = options_.homes[i];
  }
  return buffers_.emplace_back(resources_, std::move(spec));
}

void Invocation::Point(size_t operand, std::byte* data) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i] == operands_[operand]) call_.Point(i, data);
  }
}

bool Invocation::Overwritten(size_t input) const {
  return std::ranges::count(operands_, operands_[input]) > 1;
}

void Invocation::Load(std::span<const std::byte> inputs, std::byte poison) {
  inputs_ = inputs;
  poison_ = poison;
  if (!std::exchange(prepared_, true)) {
    Fill();
    Prepare();
    if (!WarmsUp()) return;
  }
  Fill();
}

void Invocation::Fill() {
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operands_[i] == nullptr) continue;
    if (!operand.declared->output()) {
      operands_[i]->Write(inputs_.subspan(operand.offset, operand.bytes), poison_);
    } else if (!Overwritten(i)) {
      operands_[i]->Poison(poison_);
    }
  }
  for (Buffer* buffer : scratch_) buffer->Poison(poison_);
}

template <class Write>
void Invocation::WriteOutputs(const Write& write) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operand.bytes == 0 || !operand.declared->output()) continue;
    const std::span<const std::byte> bytes = operands_[i]->Read();
    write(operand.offset, bytes);
    // If the last byte holds only one 4-bit element, its other half is no output and is cleared.
    if (operand.dtype->abi.bits == 4 && operand.elements % 2 == 1) {
      const std::byte last = bytes.back() & std::byte{15};
      write(operand.offset + operand.bytes - 1, std::span(&last, 1));
    }
  }
}

void Invocation::Prepare() {
  std::optional<WarmUpNotice> notice;
  if (WarmsUp()) notice.emplace();
  const Stopwatch watch;
  call_.Prepare([&](size_t bytes, bool scratch) { return Allocate(bytes, scratch); });
  prepare_ns_ = watch.Nanoseconds();
  for (Buffer* buffer : scratch_) buffer->Poison(poison_);
  if (!notice) return;
  resources_.device().Execute([&] { Launch(); });
  Check();
  if (!options_.keep_warm_up) return;
  warm_up_hash_ = HashOutputs();
  warm_up_record_ = record();
  warm_up_outputs_.resize(packing_.output_bytes());
  WriteOutputs([&](size_t offset, std::span<const std::byte> bytes) {
    std::ranges::copy(bytes, warm_up_outputs_.data() + offset);
  });
}

std::byte* Invocation::Allocate(size_t bytes, bool scratch) {
  allocated_bytes_ += bytes;
  Buffer& buffer =
      buffers_.emplace_back(resources_, Buffer::Spec{scratch ? "scratch" : "persistent memory",
                                                     &GetDType("u8"),
                                                     {static_cast<int64_t>(bytes)},
                                                     proto::Variant::DENSE,
                                                     options_.at_fence});
  buffer.Poison(poison_);
  if (scratch) {
    scratch_.push_back(&buffer);
  } else {
    resources_.device().Fill(buffer.data(), std::byte{0});
  }
  return buffer.data().data();
}

bool Invocation::Execute() {
  // A call may be right alone, and race with those queued before it. With three, a kernel that
  // alternates between two buffers is still seen on both.
  Device& device = resources_.device();
  const int calls = !device.is_host() && call_.schedule() % 2 == 1 ? 3 : 1;
  // One that works in place would feed on its own output, so its inputs are put back in between.
  std::vector<std::pair<std::span<std::byte>, std::unique_ptr<Block>>> saved;
  for (size_t i = 0; calls > 1 && i < operands_.size(); ++i) {
    if (operands_[i] == nullptr || packing_.operands()[i].declared->output() || !Overwritten(i))
      continue;
    saved.emplace_back(memory(i), device.Allocate(memory(i).size()));
    device.Copy(memory(i), saved.back().second->bytes().data());
  }
  const auto restore = [&](int call) {
    for (const auto& [input, copy] : saved) {
      if (call > 0) device.Copy(copy->bytes().first(input.size()), input.data());
    }
  };
  if (options_.idle_device) {
    for (int i = 0; i < calls; ++i) {
      restore(i);
      device.Execute([&] { Launch(); });
    }
    Check();
    return true;
  }
  std::vector<std::span<std::byte>> memory;
  for (auto operand = operands_.begin(); operand != operands_.end(); ++operand) {
    // An output may share an input's buffer.
    if (*operand == nullptr || std::find(operands_.begin(), operand, *operand) != operand) continue;
    memory.push_back((*operand)->data());
  }
  // Persistent memory is the kernel's alone, so it may fill that from any stream that it waits for.
  for (const Buffer* buffer : scratch_) memory.push_back(buffer->data());
  const bool as_scheduled = device.ExecuteOrdered(
      [&] {
        for (int i = 0; i < calls; ++i) {
          restore(i);
          Launch();
        }
        call_.Collect(true);
      },
      memory, call_.schedule());
  Check();
  return as_scheduled;
}

void Invocation::Check() {
  if (call_.collects()) resources_.device().Execute([&] { call_.Collect(true); });
  for (Buffer& buffer : buffers_) buffer.CheckGuards();
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operand.bytes == 0 || operand.declared->output() || Overwritten(i)) continue;
    const std::span<const std::byte> now = operands_[i]->Read();
    const std::span<const std::byte> before = inputs_.subspan(operand.offset, operand.bytes);
    if (std::memcmp(now.data(), before.data(), operand.bytes) == 0) continue;
    const auto byte = std::ranges::mismatch(now, before).in1 - now.begin();
    throw Fault(
        proto::INPUT_MODIFIED,
        fmt::format("changed its input `{}`, first at element {}; a kernel that works in place "
                    "says so with the trait in_place",
                    operand.declared->name(), 8 * byte / operand.dtype->abi.bits));
  }
}

void Invocation::Store(const MemoryFile& outputs, size_t slot) {
  WriteOutputs([&](size_t offset, std::span<const std::byte> bytes) {
    outputs.Write(slot * packing_.output_bytes() + offset, bytes);
  });
}

std::vector<std::byte> Invocation::TakeWarmUpIfDifferent() {
  if (!warm_up_outputs_.empty() && warm_up_hash_ == HashOutputs()) warm_up_outputs_ = {};
  return std::exchange(warm_up_outputs_, {});
}

uint64_t Invocation::HashOutputs() {
  uint64_t hash = 0;
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i] != nullptr && packing_.operands()[i].declared->output())
      hash = Hash(operands_[i]->Read(), hash);
  }
  return hash;
}

bool Invocation::MayChange(const Packing::Operand& operand) const {
  const proto::Operand& declared = *operand.declared;
  const bool packed = declared.constant() && call_.description().reads_constants();
  return !declared.output() && !packed && operand.dtype->floating() && operand.bytes > 0;
}

std::vector<std::byte> Invocation::WithOneOtherValue(std::span<const std::byte> inputs,
                                                     const std::string& name,
                                                     const Random& random) const {
  std::vector<std::byte> other(inputs.begin(), inputs.end());
  for (const Packing::Operand& operand : packing_.operands()) {
    if (!MayChange(operand) || (!name.empty() && operand.declared->name() != name)) continue;
    // The element becomes the most different of its neighbours, which is in the op's domain.
    constexpr int64_t kNeighbours = 64;
    std::vector<double> values(std::min(operand.elements, kNeighbours));
    const int64_t first = random.Below(0, operand.elements - std::ssize(values) + 1);
    std::byte* data = other.data() + operand.offset;
    Decode(*operand.dtype, data, first, values);
    const int64_t at = random.Below(1, std::ssize(values));
    const double furthest =
        std::ranges::max(values, {}, [&](double value) { return std::abs(value - values[at]); });
    Encode(*operand.dtype, {&furthest, 1}, first + at, data);
  }
  return other;
}

std::vector<std::byte> Invocation::OtherInputs(std::span<const std::byte> inputs,
                                               bool larger) const {
  std::vector<std::byte> other(inputs.begin(), inputs.end());
  for (const Packing::Operand& operand : packing_.operands()) {
    if (!MayChange(operand)) continue;
    // Each value moves to another row and column, which keeps all of them in the op's domain.
    const std::span<std::byte> bytes = std::span(other).subspan(operand.offset, operand.bytes);
    const int64_t width = operand.tensor->dims().empty() ? 1 : *operand.tensor->dims().rbegin();
    const int64_t shift = (operand.elements / width / 2 * width + 1) % operand.elements;
    std::rotate(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(operand.dtype->Bytes(shift)),
                bytes.end());
    if (!larger || operand.declared->fill() != kAssayFillSigned) continue;
    std::vector<double> values(operand.elements);
    Decode(*operand.dtype, bytes.data(), 0, values);
    for (double& value : values)
      value = std::clamp(4 * value, operand.dtype->lowest, operand.dtype->highest);
    Encode(*operand.dtype, values, 0, bytes.data());
  }
  return other;
}

}  // namespace assay
