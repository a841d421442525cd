// The memory files through which a reference worker and a kernel worker pass tensors.
//
// The inputs file holds a problem's packed inputs. The outputs file holds one slot of packed
// outputs for each run that is kept. The reference's answer is in neither, and a kernel worker
// maps only the inputs, read-only, so no kernel can find an answer or spoil a comparison.
#ifndef ASSAY_RUNNER_WORKER_IPC_EXCHANGE_H_
#define ASSAY_RUNNER_WORKER_IPC_EXCHANGE_H_

#include <cstddef>
#include <span>

#include "runner/base/handles.h"

namespace assay {

// Each run's outputs, scratch and guards are first filled with one byte. All ones is NaN in every
// floating-point type. The other is huge, which a maximum cannot swallow as it can a NaN.
constexpr std::byte PoisonOfRun(uint32_t run) {
  return run % 2 == 1 ? std::byte{0xFF} : std::byte{0x7B};
}

// The runner's end. Workers inherit the descriptors.
class Exchange {
 public:
  Exchange();

  int inputs() const { return inputs_.get(); }
  int outputs() const { return outputs_.get(); }
  // Holds the operands of what is timed, so that both sides of a pair use the same pages.
  int pages() const { return pages_.get(); }
  // Gives the memory back. No worker may be using it.
  void Release() const;

 private:
  Fd inputs_;
  Fd outputs_;
  Fd pages_;
};

// A worker's end of one file. It stays mapped, because page faults cost more than small tests.
class MemoryFile {
 public:
  explicit MemoryFile(int fd) : fd_(fd) {}

  std::span<const std::byte> View(size_t size) { return Map(size, PROT_READ); }
  std::span<std::byte> Edit(size_t size);
  // Needs no mapping.
  void Write(size_t offset, std::span<const std::byte> bytes) const;

 private:
  std::span<std::byte> Map(size_t size, int protection);

  int fd_;
  Mapping mapping_;
  int protection_ = PROT_NONE;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_EXCHANGE_H_
