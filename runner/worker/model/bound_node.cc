#include "runner/worker/model/bound_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/base/problem.h"
#include "runner/onnx/graph/steps.h"
#include "runner/worker/ipc/protocol.h"

namespace assay {
namespace {

// A step that would need more copies than this goes by way of the host.
constexpr int64_t kMostCopies = 256;

}  // namespace

BoundOp::BoundOp(DeviceResources& resources, ValueStore& store, const Graph& graph,
                 const Node& node, const Plugin::Kernel& kernel, proto::Problem problem,
                 ThreadPool::Options threading)
    : resources_(resources),
      store_(store),
      graph_(graph),
      node_(node),
      problem_(std::move(problem)),
      call_(resources, kernel, problem_, threading) {
  std::map<int, Buffer*> overwritten;  // By the input's index.
  for (const ValueId value : node.outputs()) {
    const size_t index = node.inputs.size() + outputs_.size();
    const int shared = call_.SharedInput(index);
    Output& output = outputs_.emplace_back();
    if (shared < 0 || !store.PlaceOutputOver(value, node.inputs[shared])) {
      store.PlaceOutput(value);
      if (shared >= 0) output.copied = &store.Of(node.inputs[shared]);
    }
    output.buffer = &store.Of(value);
    if (shared >= 0) overwritten[shared] = output.buffer;
    SetOperand(index, value, *output.buffer);
  }
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const ValueId input = node.inputs[i];
    if (input == kAbsent) continue;
    SetOperand(i, input, overwritten.contains(i) ? *overwritten[i] : store.Of(input));
    if (problem_.op().operands(i).constant() && !store.Lasts(input))
      prepares_each_run_ = kernel.description.reads_constants();
  }
}

void BoundOp::SetOperand(size_t index, ValueId value, Buffer& buffer) {
  std::vector<int64_t>& dims = layouts_.emplace_back(graph_.values[value].dims);
  std::vector<int64_t>& strides = layouts_.emplace_back(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(dims[axis - 1], 1);
  AssayTensor tensor = buffer.tensor();
  tensor.ndim = static_cast<int32_t>(dims.size());
  tensor.shape = dims.data();
  tensor.strides = strides.data();
  call_.Set(index, tensor);
}

void BoundOp::CopyIn() {
  for (const auto& [buffer, copied] : outputs_) {
    if (copied != nullptr) resources_.device().Copy(copied->data(), buffer->data().data());
  }
}

int BoundOp::launches() const {
  return 1 + static_cast<int>(std::ranges::count_if(
                 outputs_, [](const Output& output) { return output.copied != nullptr; }));
}

void BoundOp::Prepare() {
  size_t count = 0;
  call_.Prepare([&](size_t bytes, bool scratch) { return Allocate(count++, bytes, scratch); });
  prepared_ = true;
}

// A later Prepare gets the memory of the first, where it asks for the same.
std::byte* BoundOp::Allocate(size_t index, size_t bytes, bool scratch) {
  if (index == workspaces_.size()) workspaces_.push_back({nullptr, scratch});
  Workspace& workspace = workspaces_[index];
  if (workspace.buffer == nullptr || workspace.scratch != scratch ||
      workspace.buffer->data().size() != bytes) {
    workspace.scratch = scratch;
    workspace.buffer =
        scratch && !prepared_
            ? &store_.Scratch(bytes)
            : &own_.emplace_back(resources_, scratch ? "scratch" : "persistent memory",
                                 GetDType("u8"), static_cast<int64_t>(bytes))
                   .buffer;
    workspace.buffer->PoisonGuards(PoisonOfRun(1));
  }
  if (!scratch) resources_.device().Fill(workspace.buffer->data(), std::byte{0});
  return workspace.buffer->data().data();
}

void BoundOp::MakeReady() {
  if (prepared_ && !prepares_each_run_) return;
  CopyIn();
  if (prepared_ || !call_.warms_up()) return Prepare();
  const WarmUpNotice notice;
  Prepare();
  // The warm-up call overwrites the outputs, which may hold inputs, so those are saved first.
  std::vector<std::vector<std::byte>> saved;
  for (const Output& output : outputs_) {
    const std::span<const std::byte> held = Read(*output.buffer);
    saved.emplace_back(held.begin(), held.end());
  }
  resources_.device().Execute([&] { Call(); });
  for (size_t i = 0; i < saved.size(); ++i)
    resources_.device().Upload(saved[i], outputs_[i].buffer->data().data());
}

void BoundOp::Call() {
  call_.Launch();
  call_.Collect(false);
}

void BoundOp::Run() {
  MakeReady();
  CopyIn();
  resources_.device().Execute([&] { Call(); });
}

void BoundOp::Launch() {
  CopyIn();
  // On a device with streams, preparing again would stall the host. It can be left out, because the
  // operand is the same in every run.
  if (prepares_each_run_ && !resources_.device().has_streams()) Prepare();
  Call();
}

std::span<const std::byte> BoundOp::Read(const Buffer& buffer) {
  return resources_.device().Read(buffer.data(), staging_);
}

proto::NodeFacts BoundOp::RunChecked(uint32_t run, const MemoryFile& inputs,
                                     const MemoryFile& outputs) {
  struct Watched {
    Buffer* buffer;
    uint64_t hash;
    const std::string* name;
  };
  proto::NodeFacts facts;
  const Packing packing(problem_);
  std::vector<Watched> watched;
  std::vector<std::span<std::byte>> memory(outputs_.size());
  for (size_t i = 0; i < memory.size(); ++i) memory[i] = outputs_[i].buffer->data();
  std::set<const Buffer*> overwritten;
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    if (node_.inputs[i] == kAbsent) continue;
    Buffer& buffer = store_.Of(node_.inputs[i]);
    const std::span<const std::byte> bytes = Read(buffer);
    inputs.Write(packing.operands()[i].offset, bytes);
    const uint64_t hash = Hash(bytes);
    facts.set_input_hash(Hash(HashText(hash), facts.input_hash()));
    if (std::ranges::count(outputs_, &buffer, &Output::buffer) > 0) overwritten.insert(&buffer);
    if (overwritten.contains(&buffer) || std::ranges::count(watched, &buffer, &Watched::buffer) > 0)
      continue;
    watched.push_back({&buffer, hash, &packing.operands()[i].declared->name()});
    memory.push_back(buffer.data());
  }

  call_.set_schedule(run - 1);
  MakeReady();
  for (const Output& output : outputs_) {
    if (!overwritten.contains(output.buffer)) output.buffer->Poison(PoisonOfRun(run));
  }
  CopyIn();
  for (const Workspace& workspace : workspaces_) {
    if (!workspace.scratch) continue;
    workspace.buffer->Poison(PoisonOfRun(run));
    memory.push_back(workspace.buffer->data());
  }
  resources_.device().ExecuteOrdered([&] { Call(); }, memory, call_.schedule());

  for (const Output& output : outputs_) output.buffer->CheckGuards();
  for (const Workspace& workspace : workspaces_) workspace.buffer->CheckGuards();
  for (const Watched& input : watched) {
    input.buffer->CheckGuards();
    if (Hash(Read(*input.buffer)) == input.hash) continue;
    throw Fault(
        proto::INPUT_MODIFIED,
        fmt::format(
            "changed its input `{}`; a kernel that works in place says so with the trait in_place",
            *input.name));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::span<const std::byte> result = Read(*outputs_[i].buffer);
    outputs.Write(packing.operands()[node_.inputs.size() + i].offset, result);
    facts.set_output_hash(Hash(result, facts.output_hash()));
  }
  *facts.mutable_traits() = call_.traits();
  staging_ = std::vector<std::byte>();
  return facts;
}

size_t BoundOp::persistent_bytes() const {
  size_t bytes = 0;
  for (const OwnBuffer& own : own_) bytes += own.buffer.data().size();
  return bytes;
}

BoundStep::BoundStep(Device& device, ValueStore& store, const Graph& graph, const Node& node)
    : device_(device), store_(store), graph_(graph), node_(node) {
  store.PlaceOutput(node.output);
  if (!device.has_streams()) return;
  if (graph.values[node.output].elements() == 0) {
    copies_.emplace();
  } else if (node.kind == Node::Kind::kCopy) {
    copies_ = PlanStridedCopy();
  } else if (node.kind == Node::Kind::kConcat) {
    copies_ = PlanConcat();
  }
}

std::optional<std::vector<BoundStep::Copy>> BoundStep::PlanStridedCopy() const {
  const Value& output = graph_.values[node_.output];
  int64_t stretch = 1;
  size_t outer = output.dims.size();
  while (outer > 0 && (output.dims[outer - 1] == 1 || node_.strides[outer - 1] == stretch))
    stretch *= output.dims[--outer];
  const int64_t count = output.elements() / stretch;
  if (count > kMostCopies) return std::nullopt;

  std::vector<Copy> copies;
  const std::span<const std::byte> source = store_.Of(node_.inputs[0]).data();
  for (int64_t index = 0; index < count; ++index) {
    int64_t offset = node_.offset;
    int64_t rest = index;
    for (size_t axis = outer; axis-- > 0; rest /= output.dims[axis])
      offset += rest % output.dims[axis] * node_.strides[axis];
    copies.push_back({source.subspan(output.dtype->Bytes(offset), output.dtype->Bytes(stretch)),
                      output.dtype->Bytes(index * stretch)});
  }
  return copies;
}

std::optional<std::vector<BoundStep::Copy>> BoundStep::PlanConcat() const {
  const int64_t slices = Product(std::span(graph_.values[node_.output].dims).first(node_.axis));
  if (slices * std::ssize(node_.inputs) > kMostCopies) return std::nullopt;
  std::vector<Copy> copies;
  size_t end = 0;
  for (int64_t slice = 0; slice < slices; ++slice) {
    for (const ValueId input : node_.inputs) {
      const std::span<const std::byte> source = store_.Of(input).data();
      const size_t bytes = source.size() / slices;
      copies.push_back({source.subspan(slice * bytes, bytes), end});
      end += bytes;
    }
  }
  return copies;
}

void BoundStep::Launch() {
  if (node_.kind == Node::Kind::kView) return;
  if (!copies_) return RunOnHost();
  for (const Copy& copy : *copies_)
    device_.Copy(copy.from, store_.Of(node_.output).data().data() + copy.to);
}

void BoundStep::RunOnHost() {
  std::vector<std::vector<std::byte>> staging(node_.inputs.size());
  std::vector<const std::byte*> inputs(node_.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = device_.Read(store_.Of(node_.inputs[i]).data(), staging[i]).data();
  const std::span<std::byte> output = store_.Of(node_.output).data();
  if (!device_.has_streams()) return RunStep(graph_.values, node_, inputs, output.data());
  std::vector<std::byte> result(output.size());
  RunStep(graph_.values, node_, inputs, result.data());
  device_.Upload(result, output.data());
}

}  // namespace assay
