#include "runner/worker/invocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runner/base/error.h"
#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/worker/abi_messages.h"

namespace assay {

Invocation::Invocation(Bench& bench, const Plugin::Kernel& kernel, const proto::Problem& problem,
                       Options options)
    : bench_(bench),
      kernel_(kernel),
      problem_(problem),
      packing_(problem),
      options_(std::move(options)),
      traits_(kernel.description.traits()),
      attributes_(ToAbi(problem.instance().attributes())) {
  BindOperands();
  call_.struct_size = sizeof call_;
  call_.attributes = {attributes_.data(), attributes_.size()};
  call_.operands = tensors_.data();
  call_.message = TextInto(message_);
  call_.config = TextInto(config_);
  call_.host = this;
  call_.threads = options_.threading.threads;
  call_.parallel_for = [](void* host, int64_t count, AssayChunk body, void* closure) {
    auto& self = *static_cast<Invocation*>(host);
    self.bench_.pool().Run(self.options_.threading, count, body, closure);
  };
  call_.stream = bench.device().stream();
  call_.schedule = options_.threading.schedule;
}

Invocation::~Invocation() {
  if (plan_ != nullptr) kernel_.abi.release(plan_);
}

void Invocation::BindOperands() {
  const auto& wanted = kernel_.description.operands();
  for (const Packing::Operand& operand : packing_.operands()) {
    const std::string& name = operand.declared->name();
    const int index = IndexOf(wanted, name);
    const bool present = operand.tensor->present();
    if (present ? index < 0 : index >= 0 && !wanted[index].optional()) {
      throw Fault(proto::DECLINED,
                  fmt::format("its signature {} `{}`", present ? "lacks" : "requires", name));
    }
    const auto alias = traits_.in_place().find(name);
    if (!present) {
      operands_.push_back(nullptr);
    } else if (alias == traits_.in_place().end()) {
      const std::span<const int64_t> dims = DimsOf(*operand.tensor);
      const auto layout = name == options_.operand ? options_.layout : proto::Variant::DENSE;
      operands_.push_back(&buffers_.emplace_back(
          bench_, Buffer::Spec{
                      name, operand.dtype, {dims.begin(), dims.end()}, layout, options_.at_fence}));
    } else {
      const int input = IndexOf(problem_.op().operands(), alias->second);
      const proto::Tensor& shared = *packing_.operands()[input].tensor;
      if (!shared.present() || !std::ranges::equal(DimsOf(shared), DimsOf(*operand.tensor))) {
        throw Fault(proto::DECLINED,
                    fmt::format("it works in place, and `{}` and `{}` differ in shape", name,
                                alias->second));
      }
      operands_.push_back(operands_[input]);
    }
  }
  for (const proto::Operand& operand : wanted) {
    Buffer* buffer = operands_[IndexOf(problem_.op().operands(), operand.name())];
    AssayTensor& tensor =
        tensors_.emplace_back(buffer != nullptr ? buffer->tensor() : AssayTensor{});
    tensor.dtype = GetDType(operand.dtype()).abi;
    if (buffer == nullptr) tensor.ndim = -1;
  }
}

bool Invocation::Overwritten(size_t input) const {
  return std::ranges::count(operands_, operands_[input]) > 1;
}

void Invocation::Load(std::span<const std::byte> inputs, std::byte poison) {
  inputs_ = inputs;
  poison_ = poison;
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operands_[i] == nullptr) continue;
    if (!operand.declared->output()) {
      operands_[i]->Write(inputs.subspan(operand.offset, operand.bytes), poison);
    } else if (!Overwritten(i)) {
      operands_[i]->Poison(poison);
    }
  }
  if (!std::exchange(prepared_, true)) Prepare();
  for (Buffer* buffer : scratch_) buffer->Poison(poison);
}

void Invocation::Restore() {
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operands_[i] == nullptr || operand.declared->output() || !Overwritten(i)) continue;
    operands_[i]->Write(inputs_.subspan(operand.offset, operand.bytes), poison_);
  }
}

void Invocation::Prepare() {
  std::vector<AssayTensor> tensors = tensors_;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& declared = problem_.op().operands();
    if (!declared[IndexOf(declared, kernel_.description.operands(i).name())].constant())
      tensors[i].data = nullptr;
  }
  AssayCall call = call_;
  call.operands = tensors.data();
  call.allocate = [](void* host, size_t bytes, int32_t kind) {
    return static_cast<Invocation*>(host)->Allocate(bytes, kind);
  };
  call.refine_traits = [](void* host, const AssayTraits* traits) {
    static_cast<Invocation*>(host)->Refine(traits);
  };
  bench_.device().Execute([&] {
    const int32_t status = kernel_.abi.prepare(kernel_.abi.self, &call, &plan_);
    if (deferred_) std::rethrow_exception(deferred_);
    CheckStatus(status);
  });
}

void* Invocation::Allocate(size_t bytes, int32_t kind) {
  try {
    const bool scratch = kind == kAssayScratch;
    Buffer& buffer =
        buffers_.emplace_back(bench_, Buffer::Spec{scratch ? "scratch" : "persistent memory",
                                                   &GetDType("u8"),
                                                   {static_cast<int64_t>(bytes)},
                                                   proto::Variant::DENSE,
                                                   options_.at_fence});
    buffer.Poison(poison_);
    auto* data = static_cast<std::byte*>(buffer.tensor().data);
    if (scratch) {
      scratch_.push_back(&buffer);
    } else {
      bench_.device().Fill({data, bytes}, std::byte{0});
    }
    return data;
  } catch (...) {
    deferred_ = std::current_exception();
    return nullptr;
  }
}

void Invocation::Refine(const AssayTraits* given) {
  try {
    proto::Traits refined = FromAbi(given);
    // Buffers are already laid out.
    *refined.mutable_in_place() = traits_.in_place();
    traits_ = std::move(refined);
  } catch (const InputError& error) {
    deferred_ = std::make_exception_ptr(Fault(proto::KERNEL_ERROR, error.what()));
  }
}

void Invocation::CheckStatus(int32_t status) const {
  switch (status) {
    case kAssayOk:
      return;
    case kAssayUnsupported:
      throw Fault(proto::DECLINED, message_.empty() ? "no reason given" : message_);
    case kAssayUnavailable:
      throw Fault(proto::UNAVAILABLE, message_.empty() ? "no reason given" : message_);
    case kAssayOutOfMemory:
      throw Fault(proto::OUT_OF_MEMORY, "ran out of memory: " + message_);
    case kAssayException:
      throw Fault(proto::CRASH, "threw an exception: " + message_);
    case kAssayDeviceError:
      throw Fault(proto::DEVICE_ERROR, message_);
    default:
      throw Fault(proto::KERNEL_ERROR, "returned an error: " + message_);
  }
}

void Invocation::Launch(int64_t calls) {
  const auto run = kernel_.abi.run;
  for (int64_t i = 0; i < calls; ++i) {
    if (const int32_t status = run(plan_, &call_); status != kAssayOk) CheckStatus(status);
  }
}

void Invocation::Execute() {
  std::vector<std::span<std::byte>> memory;
  for (auto operand = operands_.begin(); operand != operands_.end(); ++operand) {
    // An output may share an input's buffer.
    if (*operand == nullptr || std::find(operands_.begin(), operand, *operand) != operand) continue;
    memory.push_back((*operand)->data());
  }
  bench_.device().ExecuteOrdered([&] { Launch(); }, memory);
  Check();
}

void Invocation::Check() {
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
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    if (operand.bytes == 0 || !operand.declared->output()) continue;
    const size_t offset = slot * packing_.output_bytes() + operand.offset;
    outputs.Write(offset, operands_[i]->Read());
    // The high half of a last byte that holds one 4-bit element belongs to nobody.
    if (operand.dtype->abi.bits == 4 && operand.elements % 2 == 1) {
      const std::byte last = operands_[i]->Read().back() & std::byte{15};
      outputs.Write(offset + operand.bytes - 1, {&last, 1});
    }
  }
}

uint64_t Invocation::HashOutputs() {
  uint64_t hash = 0;
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i] != nullptr && packing_.operands()[i].declared->output())
      hash = Hash(operands_[i]->Read(), hash);
  }
  return hash;
}

std::vector<std::byte> Invocation::OtherInputs(std::span<const std::byte> inputs) const {
  std::vector<std::byte> other(inputs.begin(), inputs.end());
  for (const Packing::Operand& operand : packing_.operands()) {
    const proto::Operand& declared = *operand.declared;
    const bool packed = declared.constant() && kernel_.description.reads_constants();
    if (declared.output() || packed || !operand.dtype->floating() || operand.bytes == 0) continue;
    // Each value moves over by one, which keeps all of them in the op's domain.
    const std::span<std::byte> bytes = std::span(other).subspan(operand.offset, operand.bytes);
    std::rotate(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(operand.dtype->Bytes(1)),
                bytes.end());
  }
  return other;
}

}  // namespace assay
