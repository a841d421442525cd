// What a kernel returns.
#ifndef ASSAY_STATUS_H_
#define ASSAY_STATUS_H_

#include <cstdint>
#include <string>
#include <utility>

#include "assay/abi.h"

namespace assay {

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(int32_t code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == kAssayOk; }
  int32_t code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  int32_t code_ = kAssayOk;
  std::string message_;
};

inline Status Ok() { return {}; }

// Declines this case, which is then a SKIP. A kernel that declines all its cases fails.
inline Status Unsupported(std::string why) { return {kAssayUnsupported, std::move(why)}; }

// This machine lacks a library or a device that the kernel needs. A SKIP, even for every case.
inline Status Unavailable(std::string what) { return {kAssayUnavailable, std::move(what)}; }

// Each of these fails the test, with a cause of its own.
inline Status Error(std::string what) { return {kAssayError, std::move(what)}; }
inline Status OutOfMemory(std::string what) { return {kAssayOutOfMemory, std::move(what)}; }
inline Status DeviceError(std::string what) { return {kAssayDeviceError, std::move(what)}; }

}  // namespace assay

#endif  // ASSAY_STATUS_H_
