#include "runner/device/cuda/memory_comparer.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace assay::cuda {
namespace {

constexpr size_t kThreads = 256;
constexpr size_t kMostBlocks = 2048;

}  // namespace

const char* MemoryComparer::Ptx() {
  return R"(
.version 6.0
.target sm_70
.address_size 64

.visible .entry compare(.param .u64 a_argument, .param .u64 b_argument,
                        .param .u64 size_argument, .param .u64 differ_argument) {
  .reg .pred %done, %same;
  .reg .u32 %block, %blocks, %thread, %threads, %left, %right;
  .reg .u64 %a, %b, %size, %differ, %at, %step, %address;

  ld.param.u64 %a, [a_argument];
  ld.param.u64 %b, [b_argument];
  ld.param.u64 %size, [size_argument];
  ld.param.u64 %differ, [differ_argument];
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  cvt.u64.u32 %at, %thread;
  mul.wide.u32 %step, %blocks, %threads;
NEXT:
  setp.ge.u64 %done, %at, %size;
  @%done ret;
  add.u64 %address, %a, %at;
  ld.u8 %left, [%address];
  add.u64 %address, %b, %at;
  ld.u8 %right, [%address];
  add.u64 %at, %at, %step;
  setp.eq.u32 %same, %left, %right;
  @%same bra NEXT;
  st.volatile.u32 [%differ], 1;
  ret;
}
)";
}

MemoryComparer::MemoryComparer(const Context& context)
    : context_(context),
      module_(context, Ptx(), sizeof(uint32_t)),
      kernel_(module_.Find("compare")) {}

bool MemoryComparer::AnyDiffer(std::span<const Pair> pairs) const {
  volatile uint32_t& differ = *static_cast<uint32_t*>(module_.shared());
  differ = 0;
  for (const auto& [first, second] : pairs) {
    Address a = AddressOf(first.data());
    Address b = AddressOf(second.data());
    uint64_t size = first.size();
    Address flag = module_.shared_on_device();
    std::array<void*, 4> arguments = {&a, &b, &size, &flag};
    module_.Launch(kernel_, context_.stream(), arguments.data(),
                   std::min(size / kThreads + 1, kMostBlocks), kThreads);
  }
  context_.WaitForStream("comparing memory");
  return differ != 0;
}

}  // namespace assay::cuda
