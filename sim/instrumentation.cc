// What the compiler's instrumentation calls. Plugins are built with -fsanitize=thread and
// -fsanitize=alignment, and these functions stand in for both sanitizers' libraries. Host code has
// the same calls, and they do nothing there.
#include <cstdlib>
#include <cstring>

#include "sim/scheduler.h"
#include "sim/wording.h"

namespace assay::sim {
namespace {

// A thread's own arrays are no other thread's business, and a GPU keeps most in registers.
[[gnu::always_inline]] inline bool IsChecked(const void* address) {
  return simulator.in_device_code &&
         !simulator.fibers.OnCurrentStack(reinterpret_cast<uintptr_t>(address));
}

[[gnu::always_inline]] inline void OnRead(const void* address, size_t bytes, Access access,
                                          const void* code) {
  if (bytes == 0 || !IsChecked(address)) return;
  const Unchecked unchecked;
  if (access == Access::kVolatile) {
    simulator.running->Poll(code);
    simulator.running->NoteAtomicRead();
  }
  simulator.running->checker().Read(reinterpret_cast<uintptr_t>(address), bytes, access, code);
}

[[gnu::always_inline]] inline void OnWrite(const void* address, size_t bytes, Access access,
                                           const void* code) {
  if (bytes == 0 || !IsChecked(address)) return;
  const Unchecked unchecked;
  simulator.running->checker().Write(reinterpret_cast<uintptr_t>(address), bytes, access, code);
}

// What g++ and clang++ pass when an access is misaligned.
struct AlignmentCheck {
  const char* file;
  uint32_t line;
  uint32_t column;
  const void* type;
  uint8_t log_alignment;
};

void OnAllocation() {
  if (simulator.in_device_code) simulator.running->checker().AllowAll();
}

}  // namespace

// NOLINTBEGIN: the compilers' names and types.
#define ASSAY_CALLER __builtin_return_address(0)
#define ASSAY_HOOKS(prefix, bytes, access)                                                 \
  void __tsan_##prefix##read##bytes(void* at) { OnRead(at, bytes, access, ASSAY_CALLER); } \
  void __tsan_##prefix##write##bytes(void* at) { OnWrite(at, bytes, access, ASSAY_CALLER); }
#define ASSAY_HOOKS_OF_SIZE(bytes)                 \
  ASSAY_HOOKS(, bytes, Access::kPlain)             \
  ASSAY_HOOKS(unaligned_, bytes, Access::kPlain)   \
  ASSAY_HOOKS(volatile_, bytes, Access::kVolatile) \
  ASSAY_HOOKS(unaligned_volatile_, bytes, Access::kVolatile)

// The instrumentation replaces C++'s own atomics, which only host code has.
#define ASSAY_UPDATE(bits, name, builtin)                                                      \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) { \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                               \
  }
#define ASSAY_ATOMICS(bits, T)                                                                     \
  T __tsan_atomic##bits##_load(const T* at, int) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); } \
  void __tsan_atomic##bits##_store(T* at, T value, int) {                                          \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                 \
  }                                                                                                \
  ASSAY_UPDATE(bits, exchange, __atomic_exchange_n)                                                \
  ASSAY_UPDATE(bits, fetch_add, __atomic_fetch_add)                                                \
  ASSAY_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                \
  ASSAY_UPDATE(bits, fetch_and, __atomic_fetch_and)                                                \
  ASSAY_UPDATE(bits, fetch_or, __atomic_fetch_or)                                                  \
  ASSAY_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                \
  int __tsan_atomic##bits##_compare_exchange_strong(T* at, T* expected, T value, int, int) {       \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,               \
                                       __ATOMIC_SEQ_CST);                                          \
  }                                                                                                \
  int __tsan_atomic##bits##_compare_exchange_weak(T* at, T* expected, T value, int, int) {         \
    return __tsan_atomic##bits##_compare_exchange_strong(at, expected, value, 0, 0);               \
  }                                                                                                \
  T __tsan_atomic##bits##_compare_exchange_val(T* at, T expected, T value, int, int) {             \
    __tsan_atomic##bits##_compare_exchange_strong(at, &expected, value, 0, 0);                     \
    return expected;                                                                               \
  }

extern "C" {

ASSAY_HOOKS_OF_SIZE(1)
ASSAY_HOOKS_OF_SIZE(2)
ASSAY_HOOKS_OF_SIZE(4)
ASSAY_HOOKS_OF_SIZE(8)
ASSAY_HOOKS_OF_SIZE(16)
void __tsan_read_range(void* at, size_t bytes) { OnRead(at, bytes, Access::kPlain, ASSAY_CALLER); }
void __tsan_write_range(void* at, size_t bytes) {
  OnWrite(at, bytes, Access::kPlain, ASSAY_CALLER);
}

// The build step sends memcpy, memmove, memset, malloc and new[] to these.
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  OnWrite(to, bytes, Access::kPlain, ASSAY_CALLER);
  OnRead(from, bytes, Access::kPlain, ASSAY_CALLER);
  return std::memmove(to, from, bytes);
}
void* __tsan_memcpy(void* to, const void* from, size_t bytes)
    __attribute__((alias("__tsan_memmove")));
void* __tsan_memset(void* to, int value, size_t bytes) {
  OnWrite(to, bytes, Access::kPlain, ASSAY_CALLER);
  return std::memset(to, value, bytes);
}
void* assay_sim_malloc(size_t bytes) {
  OnAllocation();
  return std::malloc(bytes);
}
void* assay_sim_new_array(size_t bytes) {
  OnAllocation();
  return ::operator new[](bytes);
}

ASSAY_ATOMICS(8, uint8_t)
ASSAY_ATOMICS(16, uint16_t)
ASSAY_ATOMICS(32, uint32_t)
ASSAY_ATOMICS(64, uint64_t)
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}

void __ubsan_handle_type_mismatch_v1(void* data, void* address) {
  if (!IsChecked(address)) return;
  const Unchecked unchecked;
  const auto& check = *static_cast<const AlignmentCheck*>(data);
  const uintptr_t alignment = uintptr_t{1} << check.log_alignment;
  simulator.Stop(kAssayDeviceError,
                 "misaligned address: an access that needs a multiple of " +
                     std::to_string(alignment) + " bytes is " +
                     std::to_string(reinterpret_cast<uintptr_t>(address) % alignment) +
                     " past one (" + MarkOf(ASSAY_CALLER) + ", thread " + Text(threadIdx) +
                     " of block " + Text(blockIdx) + ")");
}
// clang++ checks __builtin_assume_aligned too. The access that follows tells.
void __ubsan_handle_alignment_assumption(void*, void*, void*, void*) {}

}  // extern "C"
// NOLINTEND

}  // namespace assay::sim
