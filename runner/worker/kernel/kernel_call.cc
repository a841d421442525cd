#include "runner/worker/kernel/kernel_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/error.h"
#include "runner/base/fault.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

KernelCall::KernelCall(DeviceResources& resources, const Plugin::Kernel& kernel,
                       const proto::Problem& problem, ThreadPool::Options threading)
    : resources_(resources),
      kernel_(kernel),
      problem_(problem),
      threading_(threading),
      traits_(kernel.description.traits()),
      attributes_(ToAbi(problem.instance().attributes())) {
  for (const proto::Operand& operand : problem.op().operands())
    places_.push_back(IndexOf(description().operands(), operand.name()));
  CheckSignature();
  for (const proto::Operand& operand : description().operands()) {
    AssayTensor& absent = tensors_.emplace_back();
    absent.dtype = GetDType(operand.dtype()).abi;
    absent.ndim = -1;
  }
  call_.struct_size = sizeof call_;
  call_.attributes = {attributes_.data(), attributes_.size()};
  call_.operands = tensors_.data();
  call_.message = TextInto(message_);
  call_.config = TextInto(config_);
  call_.host = this;
  call_.threads = threading.threads;
  call_.parallel_for = [](void* host, int64_t count, AssayChunk body, void* closure) {
    auto& self = *static_cast<KernelCall*>(host);
    self.resources_.pool().Run(self.threading_, count, body, closure);
  };
  call_.stream = resources.device().stream();
  call_.schedule = threading.schedule;
  call_.buffer = [](void* host, size_t index, AssayBuffer* found) -> int32_t {
    return static_cast<KernelCall*>(host)->FindBuffer(index, *found) ? 1 : 0;
  };
  call_.progress = [](void* /*host*/) { NoticeProgress(); };
  call_.debugged = IsDebugged() ? 1 : 0;
  call_.record = TextInto(record_);
  call_.count = [](void* host, const char* name, double value) {
    static_cast<KernelCall*>(host)->counters_[FromAbi(name)] = value;
  };
}

bool KernelCall::FindBuffer(size_t index, AssayBuffer& found) const {
  if (index >= tensors_.size()) {
    if (index - tensors_.size() >= allocations_.size()) return false;
    found = allocations_[index - tensors_.size()];
    return true;
  }
  const AssayTensor& tensor = tensors_[index];
  int64_t elements = tensor.ndim < 0 ? 0 : 1;
  for (int32_t axis = 0; axis < tensor.ndim && elements > 0; ++axis)
    elements =
        tensor.shape[axis] == 0 ? 0 : elements + (tensor.shape[axis] - 1) * tensor.strides[axis];
  found = {description().operands(static_cast<int>(index)).name().c_str(), tensor.data,
           RoundUp(elements * tensor.dtype.bits, 8) / 8, 0};
  return true;
}

void KernelCall::CheckSignature() const {
  const auto& tensors = problem_.instance().operands();
  for (int i = 0; i < tensors.size(); ++i) {
    const std::string& name = problem_.op().operands(i).name();
    const bool present = tensors[i].present();
    const int place = places_[i];
    if (present ? place < 0 : place >= 0 && !description().operands(place).optional()) {
      throw Fault(proto::DECLINED,
                  fmt::format("its signature {} `{}`", present ? "lacks" : "requires", name));
    }
    const int input = present ? SharedInput(i) : -1;
    if (input < 0) continue;
    if (!tensors[input].present() ||
        !std::ranges::equal(DimsOf(tensors[input]), DimsOf(tensors[i]))) {
      throw Fault(proto::DECLINED,
                  fmt::format("it works in place, and `{}` and `{}` differ in shape", name,
                              problem_.op().operands(input).name()));
    }
  }
}

int KernelCall::SharedInput(size_t output) const {
  const auto& declared = problem_.op().operands();
  const auto alias = traits_.in_place().find(declared[static_cast<int>(output)].name());
  return alias == traits_.in_place().end() ? -1 : IndexOf(declared, alias->second);
}

void KernelCall::Set(size_t operand, const AssayTensor& tensor) {
  tensors_[places_[operand]] = tensor;
}

void KernelCall::Prepare(const Allocator& allocate) {
  Release();
  allocations_.clear();
  std::vector<AssayTensor> tensors = tensors_;
  for (int i = 0; i < std::ssize(places_); ++i) {
    if (places_[i] >= 0 && !problem_.op().operands(i).constant())
      tensors[places_[i]].data = nullptr;
  }
  allocate_ = &allocate;
  AssayCall call = call_;
  call.operands = tensors.data();
  call.allocate = [](void* host, size_t bytes, int32_t kind) -> void* {
    auto& self = *static_cast<KernelCall*>(host);
    try {
      const bool scratch = kind == kAssayScratch;
      std::byte* memory = (*self.allocate_)(bytes, scratch);
      self.allocations_.push_back(
          {scratch ? "scratch" : "persistent memory", memory, bytes, !scratch});
      return memory;
    } catch (...) {
      self.deferred_ = std::current_exception();
      return nullptr;
    }
  };
  call.refine_traits = [](void* host, const AssayTraits* traits) {
    static_cast<KernelCall*>(host)->Refine(traits);
  };
  resources_.device().Execute([&] {
    const int32_t status = kernel_.abi.prepare(kernel_.abi.self, &call, &plan_);
    if (deferred_) std::rethrow_exception(deferred_);
    if (status != kAssayOk) Throw(status);
  });
}

void KernelCall::Refine(const AssayTraits* given) {
  try {
    proto::Traits refined = FromAbi(given);
    for (const auto& [name, bits] : refined.quantized_inputs()) {
      const int index = IndexOf(kernel_.description.operands(), name);
      if (index < 0 || kernel_.description.operands(index).output())
        throw InputError("the trait quantized_inputs names `" + name + "`, which is no input");
    }
    // The buffers are already laid out, so a kernel cannot change what it does in place.
    *refined.mutable_in_place() = traits_.in_place();
    traits_ = std::move(refined);
  } catch (const InputError& error) {
    deferred_ = std::make_exception_ptr(Fault(proto::KERNEL_ERROR, error.what()));
  }
}

void KernelCall::Locate(proto::RunFacts& facts) {
  const AssayText layer = TextInto(*facts.mutable_layer());
  resources_.device().Execute([&] {
    if (const int32_t status = kernel_.abi.locate(plan_, &call_, &layer); status != kAssayOk)
      Throw(status);
  });
  facts.set_layer_message(message_);
}

void KernelCall::Release() {
  if (plan_ != nullptr) kernel_.abi.release(std::exchange(plan_, nullptr));
}

void KernelCall::Throw(int32_t status) const {
  switch (status) {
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
    case kAssayOutOfBounds:
      throw Fault(proto::OUT_OF_BOUNDS, message_);
    case kAssayRace:
      throw Fault(proto::RACE, message_);
    case kAssayMismatch:
      throw Fault(proto::MISMATCH, message_);
    case kAssayCrash:
      throw Fault(proto::CRASH, message_);
    default:
      throw Fault(proto::KERNEL_ERROR, "returned an error: " + message_);
  }
}

}  // namespace assay
