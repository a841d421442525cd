// Messages over a socket, each after its length.
#ifndef ASSAY_RUNNER_WORKER_IPC_CHANNEL_H_
#define ASSAY_RUNNER_WORKER_IPC_CHANNEL_H_

#include <google/protobuf/message_lite.h>
#include <unistd.h>

#include <string>

namespace assay {

// The descriptors that a worker starts with. See exchange.h for the last three.
inline constexpr int kChannelFd = 3;
inline constexpr int kInputsFd = 4;
inline constexpr int kOutputsFd = 5;
inline constexpr int kPagesFd = 6;

// Set for a process that was started as a worker.
inline constexpr const char* kWorkerVariable = "ASSAY_WORKER";

// Starts the line on which a crashing worker says which buffer it overran.
inline constexpr std::string_view kOverrunMark = "\nassay-overrun: ";

// These return false when the other end has gone or sends nonsense.
bool Send(int fd, const google::protobuf::MessageLite& message);
bool Receive(int fd, google::protobuf::MessageLite& message);

// For a reader that must not block: `bytes` is all that has arrived.
bool IsWholeMessage(const std::string& bytes);
// Removes a whole message from the front.
bool TakeMessage(std::string& bytes, google::protobuf::MessageLite& message);

// While one lives in a worker, the runner applies the warm-up's timeout. They do not nest.
class WarmUpNotice {
 public:
  WarmUpNotice() { Announce(true); }
  WarmUpNotice(const WarmUpNotice&) = delete;
  WarmUpNotice& operator=(const WarmUpNotice&) = delete;
  ~WarmUpNotice();

 private:
  static void Announce(bool warming_up);

  pid_t worker_ = getpid();
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_CHANNEL_H_
