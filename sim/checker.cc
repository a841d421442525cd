#include "sim/checker.h"

#include <algorithm>

#include "sim/simulator.h"
#include "sim/wording.h"

namespace assay::sim {
namespace {

// An access this near to a region is taken for an overrun of it.
constexpr uintptr_t kNear = uintptr_t{16} << 10U;

// NOLINTNEXTLINE(performance-no-int-to-ptr): regions are compared as numbers.
const uint8_t* Bytes(uintptr_t address) { return reinterpret_cast<const uint8_t*>(address); }

// A plugin's code lies within 2 GiB of its simulator's.
const char* CodeOrigin() { return reinterpret_cast<const char*>(&BeginCall); }

bool IsAtomic(Access access) {
  return access == Access::kAtomic || access == Access::kFloatSum || access == Access::kBlockAtomic;
}

uintptr_t Distance(const Region& region, uintptr_t address) {
  if (address < region.begin) return region.begin - address;
  return address - std::min(address, region.begin + region.size);
}

std::string Thread(uint3 thread, uint3 block) {
  return "thread " + Text(thread) + " of block " + Text(block);
}

std::string ByteOf(const Region& region, uintptr_t address) {
  if (region.space == Region::Space::kProgram) return region.name;
  return "byte " + std::to_string(static_cast<ptrdiff_t>(address - region.begin)) + " of " +
         region.name;
}

}  // namespace

Checker::Checker(Simulator& owner)
    : simulator_(owner),
      settled_(owner.streams.forked() ? owner.call_began : owner.streams.current().time),
      strict_(owner.call.buffer != nullptr),
      before_(64) {
  grid_.began = owner.streams.current().time;
  owner.global.List(global_);
}

void Checker::Allow(const void* memory, size_t bytes) {
  arguments_.begin = reinterpret_cast<uintptr_t>(memory);
  arguments_.size = bytes;
  arguments_.name = "the launch's arguments";
}

Region* Checker::Holding(uintptr_t address, size_t bytes) {
  if (arguments_.Holds(address, bytes)) return &arguments_;
  for (Region* region : global_) {
    if (region->Holds(address, bytes)) return region;
  }
  if (block_ == nullptr) return nullptr;
  for (Region* region : simulator_.shared.in_use()) {
    if (region->Holds(address, bytes)) return region;
  }
  return nullptr;
}

void Checker::Enter(Region& region) {
  if (!entered_.insert(&region).second || region.space != Region::Space::kOperand) return;
  Streams& streams = simulator_.streams;
  streams.current().uses_operands = true;
  if (streams.InputsHaveArrived()) return;
  simulator_.Stop(
      kAssayDeviceError,
      streams.Describe(streams.current()) +
          ", which does not wait for the inputs; pass cuda.stream()" +
          (streams.current().stream == nullptr ? ", or declare the trait default_stream"
                                               : ", or make that stream wait for an event on it"));
}

Region* Checker::Search(const Pending& access, const char* verb, Guess& guess) {
  Region* region = Holding(access.address, access.bytes);
  if (region == nullptr) region = simulator_.global.InProgram(access.address, access.bytes);
  if (region == nullptr) {
    // An atomic on a narrow type is made of one on the word around it.
    if (IsAtomic(access.access) && access.bytes == 4 && Holding(access.address, 1) != nullptr)
      return nullptr;
    const auto near = [&](const Region* other) { return Distance(*other, access.address) < 256; };
    if (!strict_ && std::ranges::none_of(global_, near) &&
        std::ranges::none_of(simulator_.shared.in_use(), near))
      return nullptr;
    FailOutside(access, verb, guess.code == access.code ? guess.region : nullptr);
  }
  Enter(*region);
  guess = {region->begin, region->size, region, access.code};
  return region;
}

bool Checker::IsOrdered(const LastWrite& write, const Region& region) const {
  if (write.time < settled_) return true;
  const bool shared = region.space == Region::Space::kShared;
  if (write.time < grid_.began)
    return shared || simulator_.streams.Unordered(write.time) == nullptr;
  if (block_ == nullptr) return true;
  if (write.block != block_->index) return shared || grid_.Orders(write, *block_);
  return write.thread == thread_ || block_->Orders(write, thread_);
}

bool Checker::Conflicts(const LastWrite& write, const Region& region, Access access,
                        bool writes) const {
  if (IsOrdered(write, region)) return false;
  if ((write.access == Access::kBlockAtomic || access == Access::kBlockAtomic) &&
      write.block != block_->index)
    return true;
  if (IsAtomic(write.access)) {
    // A plain read may well come before an atomic, to spare it or to start a loop of swaps. Part of
    // a sum of floats has no such use.
    if (writes) return access == Access::kPlain || access == Access::kCopy;
    return write.access == Access::kFloatSum && access != Access::kVolatile;
  }
  if (write.time < grid_.began) return true;
  // Threads signal through volatile memory. But lanes that trade values through it count on running
  // in step, which no GPU since Volta promises.
  const bool shared = region.space == Region::Space::kShared;
  if (write.access == Access::kVolatile && access != Access::kPlain)
    return shared && access == Access::kVolatile && write.thread / warpSize == thread_ / warpSize;
  return writes || shared || access != Access::kVolatile;
}

void Checker::ReadClosely(const Region& region, uintptr_t address, size_t bytes, Access access,
                          const void* code) {
  bool written = false;
  const size_t size = region.shadow.cell_bytes();
  uintptr_t cell = address - (address - region.begin) % size;
  for (const LastWrite& write : region.shadow.Known(address - region.begin, bytes)) {
    if (Conflicts(write, region, access, false)) {
      const uintptr_t first = std::max(cell, address);
      if (simulator_.race.empty())
        simulator_.NoteRace(DescribeRace(region, first, write, "reads", code));
      // Without a runner, nobody would judge the result.
      if (simulator_.call.buffer == nullptr || write.time < grid_.began)
        simulator_.Stop(kAssayRace, simulator_.race);
      Poison(first, std::min(cell + size, address + bytes));
    }
    written = written || (write.time >= block_->began && write.block == block_->index);
    cell += size;
  }
  if (written || region.space != Region::Space::kShared || simulator_.noted_unset_read ||
      std::count(Bytes(address), Bytes(address) + bytes, simulator_.poison()) <
          static_cast<ptrdiff_t>(bytes))
    return;
  simulator_.noted_unset_read = true;
  Note(Who("reads " + ByteOf(region, address), code) + ", before any thread has written it");
}

// A maximum drops one of the two poisons, so reads take turns to get them.
void Checker::Poison(uintptr_t begin, uintptr_t end) {
  if (poisoned_.empty()) poison_ = PoisonOf(poison_ == PoisonOf(1) ? 0 : 1);
  for (uintptr_t address = begin; address < end; ++address) {
    auto* byte = const_cast<uint8_t*>(Bytes(address));
    poisoned_.emplace_back(byte, std::exchange(*byte, poison_));
  }
}

void Checker::Unpoison() {
  for (const auto& [byte, value] : poisoned_) {
    if (*byte == poison_) *byte = value;
  }
  poisoned_.clear();
}

void Checker::Record() {
  Region& region = *std::exchange(pending_.region, nullptr);
  // The first thread to pass the declaration of a shared variable stores its address for all.
  if (region.space == Region::Space::kProgram && pending_.bytes == sizeof(uintptr_t) &&
      simulator_.shared.StartsAt(*reinterpret_cast<const uintptr_t*>(Bytes(pending_.address))))
    return;
  const auto cells =
      region.shadow.Exactly(pending_.address - region.begin, pending_.bytes, region.size);
  const LastWrite own = {
      simulator_.now, thread_, pending_.access, block_->index,
      static_cast<int32_t>(static_cast<const char*>(pending_.code) - CodeOrigin())};
  const size_t size = region.shadow.cell_bytes();
  const uint8_t* after = Bytes(pending_.address);
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool changed = size == 4   ? std::memcmp(after + 4 * i, &before_[4 * i], 4) != 0
                         : size == 2 ? std::memcmp(after + 2 * i, &before_[2 * i], 2) != 0
                                     : after[i] != before_[i];
    LastWrite& last = cells[i];
    const bool conflicts = !IsPast(last) && Conflicts(last, region, pending_.access, true);
    // A sum that starts from poison stays NaN, and is no less a write.
    if (changed || own.access == Access::kFloatSum) {
      if (conflicts)
        simulator_.Stop(
            kAssayRace,
            DescribeRace(region, pending_.address + i * size, last,
                         IsAtomic(own.access) ? "atomically changes" : "writes", pending_.code));
      // There is only so much memory, so a launch that keeps writing more of it will end.
      if (last.time < grid_.began && ++first_writes_ % 256 == 0) simulator_.NoteProgress();
      // A reader must come after every term of a sum, and is least likely to after another's.
      const bool same_sum = last.access == Access::kFloatSum && own.access == Access::kFloatSum;
      if (!same_sum || IsOrdered(last, region)) last = own;
      ++changes_;
    } else if (conflicts) {
      // Either writer can now read its own value.
      last = {};
    }
  }
}

const Region* Checker::Copy(const void* memory, size_t bytes, bool writes) {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const char* verb = writes ? "writes" : "reads";
  Region* region = Holding(address, 1);
  if (region == nullptr) return nullptr;
  if (!region->Holds(address, bytes)) FailOutside({region, address, bytes}, verb, region);
  Enter(*region);
  if (!simulator_.streams.forked()) return region;
  for (const LastWrite& write : region->shadow.Known(address - region->begin, bytes)) {
    if (!IsOrdered(write, *region))
      simulator_.Stop(kAssayRace, DescribeRace(*region, address, write, verb, nullptr));
  }
  if (writes) {
    std::ranges::fill(region->shadow.Exactly(address - region->begin, bytes, region->size),
                      LastWrite{simulator_.now, 0, Access::kCopy, 0, 0});
  }
  return region;
}

size_t Checker::StaticSharedBytes() const {
  size_t bytes = 0;
  for (const Region* region : entered_)
    bytes += simulator_.shared.IsStatic(*region) ? region->size : 0;
  return bytes;
}

std::string Checker::Who(const std::string& does, const void* code) const {
  if (block_ != nullptr) return Thread(threadIdx, blockIdx) + " " + does + " at " + MarkOf(code);
  const Streams::Work& work = simulator_.streams.current();
  return work.name + At(work.site) + " " + does;
}

void Checker::FailOutside(const Pending& access, const char* verb, const Region* usual) {
  std::vector<Region*> all = global_;
  if (block_ != nullptr) std::ranges::copy(simulator_.shared.in_use(), std::back_inserter(all));
  const Region* nearest = usual;
  uintptr_t least = kNear;
  for (const Region* region : all) {
    if (Distance(*region, access.address) >= least || region->begin == 0) continue;
    least = Distance(*region, access.address);
    nearest = region;
  }
  const std::string who =
      Who(verb + (" " + std::to_string(access.bytes)) + (access.bytes == 1 ? " byte" : " bytes"),
          access.code);
  if (nearest == nullptr || nearest->space == Region::Space::kProgram) {
    simulator_.Stop(kAssayOutOfBounds,
                    who + (access.address < kNear
                               ? ", through a null pointer"
                               : ", outside all memory that a GPU could reach; the address is the "
                                 "host's, or was freed, or an index is far off"));
  }
  simulator_.Stop(
      nearest->space == Region::Space::kShared ? kAssayDeviceError : kAssayOutOfBounds,
      who + (access.address < nearest->begin ? ", before the start of " : ", past the end of ") +
          nearest->name + "; they begin at byte " +
          std::to_string(static_cast<ptrdiff_t>(access.address - nearest->begin)) +
          ", and it has " + std::to_string(nearest->size));
}

std::string Checker::DescribeRace(const Region& region, uintptr_t address, const LastWrite& write,
                                  const char* verb, const void* code) const {
  const std::string start =
      "a race on " + ByteOf(region, address) + "; " + Who(verb + std::string(" it"), code) + "; ";
  const std::string wrote = IsAtomic(write.access) ? " changed it atomically" : " wrote it";
  if (write.time < grid_.began) {
    Streams& streams = simulator_.streams;
    const Streams::Work& other = *streams.Unordered(write.time);
    return start + other.name + At(other.site) + wrote +
           (write.access == Access::kCopy ? "" : " at " + MarkOf(CodeOrigin() + write.code)) +
           "; the two are on different streams, and no event orders them";
  }
  const char* lacks =
      write.block != block_->index ? "blocks run in any order, so this needs device-wide atomics, "
                                     "two launches, or __threadfence and an "
                                     "atomic flag"
      : write.thread / warpSize == thread_ / warpSize
          ? "no __syncwarp of both lanes lies between the two, and they are not both atomic"
          : "no __syncthreads lies between the two, and they are not both atomic";
  return start + Thread(Unflatten(write.thread, blockDim), Unflatten(write.block, gridDim)) +
         wrote + " at " + MarkOf(CodeOrigin() + write.code) + "; " + lacks;
}

}  // namespace assay::sim
