// What the parent and a worker both need in order to talk. The parent's end is in parent/, and the
// worker's end is in worker_end.h.
//
// Requests and replies (runner/proto/worker.proto) travel over a socket, each preceded by its
// length. Tensors travel through three memory files, which the parent creates and its workers
// inherit. The inputs file holds a case's packed inputs. The outputs file has one slot of packed
// outputs for each run that is kept. The pages file holds the operands of a kernel that is being
// timed.
//
// The reference's answer is in none of them, and a kernel worker maps the inputs read-only and the
// outputs not at all, so no kernel can find the answer or spoil a comparison.
#ifndef ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_
#define ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_

#include <google/protobuf/message_lite.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "runner/base/handles.h"

namespace assay {

// A worker starts with the socket and the three memory files at these descriptors.
inline constexpr int kChannelFd = 3;
inline constexpr int kInputsFd = 4;
inline constexpr int kOutputsFd = 5;
inline constexpr int kPagesFd = 6;
// A worker under a debugger reads its requests from this file, and only answers over the socket.
inline constexpr int kRequestsFd = 7;
// A worker that is forked from the user's program leaves that program's descriptors alone. This
// variable then holds the number of its socket, and the memory files follow that.
inline constexpr const char* kFirstFdVariable = "ASSAY_FIRST_FD";

// This environment variable is set in a process that was started as a worker.
inline constexpr const char* kWorkerVariable = "ASSAY_WORKER";
// Its value under a debugger.
inline constexpr std::string_view kDebugged = "debugged";

// A worker that finds a seed in this variable makes a HeapOffset before it loads any plugin.
inline constexpr const char* kHeapOffsetVariable = "ASSAY_HEAP_OFFSET";
// A crashing worker prints this before it says which buffer the kernel overran.
inline constexpr std::string_view kOverrunMark = "\nassay-overrun: ";
// It prints this before the marks of its frames.
inline constexpr std::string_view kBacktraceMark = "\nassay-backtrace: ";
// A kernel that is held up prints this before it says by what. A timeout's message has the latest.
inline constexpr std::string_view kWaitingMark = "\nassay-waiting: ";

// Runs count from 1. This is the call before them, in which a kernel may compile and tune itself.
constexpr uint32_t kWarmUpRun = 0;

// The poison is the byte that fills outputs, scratch and guards before a run, so that whatever a
// kernel fails to write, or wrongly reads, shows. Runs alternate between two. 0xFF is NaN in every
// floating-point type. 0x7B gives a huge number, which a maximum cannot swallow as it can a NaN.
constexpr std::byte PoisonOfRun(uint32_t run) {
  return run % 2 == 1 || run == kWarmUpRun ? std::byte{0xFF} : std::byte{0x7B};
}

// Parses a message that travels as bytes inside another, as those about models do.
template <class Message>
Message Enclosed(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw std::runtime_error("an enclosed message is damaged");
  return message;
}

// A message as it travels.
std::string Framed(const google::protobuf::MessageLite& message);
// Send and Receive block. They return false when the other end has gone or has sent nonsense.
bool Send(int fd, const google::protobuf::MessageLite& message);
bool Receive(int fd, google::protobuf::MessageLite& message);

// The parent must not block, so it collects `bytes` as they arrive and uses these two instead.
bool IsWholeMessage(const std::string& bytes);
// Removes one whole message from the front of `bytes`, and returns whether it parsed.
bool TakeMessage(std::string& bytes, google::protobuf::MessageLite& message);

// Reads and writes one of the memory files, whose descriptor it borrows. The file stays mapped
// between tests, because page faults would cost more than a small test does. A span is valid until
// the next call of View or Edit.
class MemoryFile {
 public:
  explicit MemoryFile(int fd) : fd_(fd) {}

  std::span<const std::byte> View(size_t size) { return Map(size, PROT_READ); }
  std::span<std::byte> Edit(size_t size);
  // Writes without mapping the file, so that a stray pointer in a kernel cannot reach it.
  void Write(size_t offset, std::span<const std::byte> bytes) const;

 private:
  std::span<std::byte> Map(size_t size, int protection);

  int fd_;
  Mapping mapping_;
  int protection_ = PROT_NONE;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PROTOCOL_H_
