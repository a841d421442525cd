#include "runner/worker/model/value_store.h"

#include <algorithm>
#include <limits>

#include "runner/base/text.h"
#include "runner/worker/ipc/worker_end.h"

namespace assay {
namespace {

Buffer::Spec SpecOf(const std::string& name, const DType& dtype, int64_t elements,
                    const Block& home) {
  return {.name = Printable(name), .dtype = &dtype, .dims = {elements}, .home = home.bytes()};
}

}  // namespace

OwnBuffer::OwnBuffer(DeviceResources& resources, const std::string& name, const DType& dtype,
                     int64_t elements)
    : block(resources.device().Allocate(Buffer::Footprint(dtype.Bytes(elements)))),
      buffer(resources, SpecOf(name, dtype, elements, *block)) {}

ValueStore::ValueStore(DeviceResources& resources, const Graph& graph)
    : resources_(resources), graph_(graph), places_(graph.values.size()) {
  for (ValueId id = 0; id < std::ssize(places_); ++id) {
    places_[id].root = id;
    places_[id].lasts = graph.values[id].kind != Value::Kind::kComputed;
  }
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    Place& output = places_[node.output];
    if (node.kind == Node::Kind::kView) output.root = Root(node.inputs[0]);
    for (const ValueId made : node.outputs()) places_[made].last_read = position;
    output.lasts = node.kind != Node::Kind::kOp && resources.device().has_streams();
    for (const ValueId input : node.inputs) {
      if (input == kAbsent) continue;
      places_[Root(input)].last_read = position;
      output.lasts = output.lasts && Lasts(input);
    }
  }
  for (const ValueId output : graph.outputs)
    places_[Root(output)].last_read = std::numeric_limits<size_t>::max();
}

void ValueStore::Reach(size_t position) {
  position_ = position;
  for (const ValueId input : graph_.nodes[position].inputs) {
    if (input != kAbsent && places_[Root(input)].buffer == nullptr) Write(Root(input), false);
  }
}

void ValueStore::Own(ValueId value) {
  const Value& described = graph_.values[value];
  places_[value].buffer =
      &own_.emplace_back(resources_, described.name, *described.dtype, described.elements()).buffer;
  bytes_ += described.bytes();
}

void ValueStore::Write(ValueId input, bool shifted) {
  if (places_[input].buffer == nullptr) Own(input);
  Buffer& buffer = Of(input);
  const Value& value = graph_.values[input];
  std::vector<std::byte> staging(resources_.device().has_streams() ? value.bytes() : 0);
  const std::span<std::byte> bytes = staging.empty() ? buffer.data() : std::span(staging);
  if (!bytes.empty()) value.read(bytes.data());
  if (shifted && !bytes.empty())
    std::rotate(bytes.data(), bytes.data() + value.dtype->Bytes(1), bytes.data() + bytes.size());
  if (!staging.empty()) resources_.device().Upload(staging, buffer.data().data());
  buffer.PoisonGuards(PoisonOfRun(1));
}

void ValueStore::PlaceOutput(ValueId output) {
  Place& place = places_[output];
  if (place.root != output) return;
  if (place.lasts) return Own(output);
  // A kernel that declined the node may have had a place already.
  const auto shares = [&](ValueId input) { return input != kAbsent && &Of(input) == place.buffer; };
  if (place.buffer != nullptr && std::ranges::none_of(graph_.nodes[position_].inputs, shares))
    return;
  const Value& value = graph_.values[output];
  place.shared = &Lease(value.bytes(), place.last_read);
  place.buffer = &BufferIn(*place.shared, value.name, *value.dtype, value.elements());
}

bool ValueStore::PlaceOutputOver(ValueId output, ValueId input) {
  const Node& node = graph_.nodes[position_];
  const Place& source = places_[Root(input)];
  const auto same = [&](ValueId other) { return other != kAbsent && Root(other) == Root(input); };
  if (source.lasts || source.last_read > position_ || std::ranges::count_if(node.inputs, same) > 1)
    return false;
  Place& place = places_[output];
  place.buffer = source.buffer;
  place.shared = source.shared;
  place.shared->busy_until = std::max(place.shared->busy_until, place.last_read);
  return true;
}

Buffer& ValueStore::Scratch(size_t bytes) {
  return BufferIn(Lease(bytes, position_), "scratch", GetDType("u8"), static_cast<int64_t>(bytes));
}

// Takes the smallest free block that fits, and of equal ones the most recently used, which is
// likeliest to be in the cache. A far larger block is left for a value that needs it.
ValueStore::Shared& ValueStore::Lease(size_t bytes, size_t until) {
  const auto rank = [&](const Shared& shared) {
    return std::pair(shared.bytes, position_ - shared.busy_until);
  };
  Shared* best = nullptr;
  for (Shared& shared : shared_) {
    const bool fits = shared.bytes >= bytes && shared.bytes <= 8 * bytes + 65536;
    if (fits && shared.busy_until < position_ && (best == nullptr || rank(shared) < rank(*best)))
      best = &shared;
  }
  if (best == nullptr) {
    best = &shared_.emplace_back(
        Shared{resources_.device().Allocate(Buffer::Footprint(bytes)), bytes, 0});
    bytes_ += bytes;
  }
  best->busy_until = until;
  return *best;
}

Buffer& ValueStore::BufferIn(Shared& shared, const std::string& name, const DType& dtype,
                             int64_t elements) {
  return shared_buffers_.emplace_back(resources_, SpecOf(name, dtype, elements, *shared.block));
}

}  // namespace assay
