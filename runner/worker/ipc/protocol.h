// Messages over a socket, each after its length.
#ifndef ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_
#define ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_

#include <google/protobuf/message_lite.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "runner/base/handles.h"

namespace assay {

// The descriptors that a worker starts with. See exchange.h for the last three.
inline constexpr int kChannelFd = 3;
inline constexpr int kInputsFd = 4;
inline constexpr int kOutputsFd = 5;
inline constexpr int kPagesFd = 6;

// Set for a process that was started as a worker.
inline constexpr const char* kWorkerVariable = "ASSAY_WORKER";

// A worker that is started with a number in this variable offsets its heap before it loads
// anything.
inline constexpr const char* kHeapOffsetVariable = "ASSAY_BALLAST";
// Starts the line on which a crashing worker says which buffer it overran.
inline constexpr std::string_view kOverrunMark = "\nassay-overrun: ";

// Each run's outputs, scratch and guards are first filled with one byte. All ones is NaN in every
// floating-point type. The other is huge, which a maximum cannot swallow as it can a NaN.
constexpr std::byte PoisonOfRun(uint32_t run) {
  return run % 2 == 1 ? std::byte{0xFF} : std::byte{0x7B};
}

// These return false when the other end has gone or sends nonsense.
bool Send(int fd, const google::protobuf::MessageLite& message);
bool Receive(int fd, google::protobuf::MessageLite& message);

// For a reader that must not block: `bytes` is all that has arrived.
bool IsWholeMessage(const std::string& bytes);
// Removes a whole message from the front.
bool TakeMessage(std::string& bytes, google::protobuf::MessageLite& message);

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

#endif  // ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_
