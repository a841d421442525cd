#include "runner/device/cuda/blocking_kernel.h"

#include <array>
#include <atomic>

namespace assay::cuda {

// PTX does not promise that %globaltimer advances, so the loop also counts its turns as 16 ns each,
// which is less than a read from the host can take.
const char* BlockingKernel::Ptx() {
  return R"(
.version 6.0
.target sm_70
.address_size 64

.visible .entry block(.param .u64 flags_argument, .param .u64 timeout_argument) {
  .reg .pred %done;
  .reg .u32 %open;
  .reg .u64 %flags, %timeout, %start, %waited, %counted;

  ld.param.u64 %flags, [flags_argument];
  ld.param.u64 %timeout, [timeout_argument];
  mov.u64 %start, %globaltimer;
  mov.u64 %counted, 0;
SPIN:
  ld.volatile.u32 %open, [%flags];
  setp.ne.u32 %done, %open, 0;
  @%done ret;
  mov.u64 %waited, %globaltimer;
  sub.u64 %waited, %waited, %start;
  add.u64 %counted, %counted, 16;
  max.u64 %waited, %waited, %counted;
  setp.ge.u64 %done, %waited, %timeout;
  @!%done bra SPIN;
  st.volatile.u32 [%flags+4], 1;
  ret;
}

.visible .entry nothing() {
  ret;
}
)";
}

BlockingKernel::BlockingKernel(const Context& context)
    : module_(context, Ptx(), 2 * sizeof(Flags)),
      kernel_(module_.Find("block")),
      nothing_(module_.Find("nothing")) {}

BlockingKernel::Hold::Hold(BlockingKernel& blocker, Handle stream, std::chrono::nanoseconds timeout)
    : flags_(blocker.FlagsOf(stream)) {
  flags_.open = 0;
  flags_.gave_up = 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  uint64_t timeout_ns = timeout.count();
  Address flags = blocker.module_.shared_on_device() + PlaceOf(stream) * sizeof(Flags);
  std::array<void*, 2> arguments = {&flags, &timeout_ns};
  blocker.module_.Launch(blocker.kernel_, stream, arguments.data());
}

}  // namespace assay::cuda
