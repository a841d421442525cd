// Keeps exceptions and C++ types on the plugin's side of the C boundary.
#ifndef ASSAY_INTERNAL_BOUNDARY_H_
#define ASSAY_INTERNAL_BOUNDARY_H_

#include <exception>
#include <new>

#include "assay/abi.h"
#include "assay/status.h"

namespace assay::internal {

// Ends a call with `status`. It is no std::exception, so that users' handlers let it pass.
struct Stopped {
  Status status;
};

// Runs `body`, which returns a Status, and gives its code.
template <class Body>
int32_t Guarded(AssayText message, const Body& body) noexcept {
  try {
    const Status status = body();
    if (!status.ok()) message.set(message.host, status.message().c_str());
    return status.code();
  } catch (const Stopped& stopped) {
    message.set(message.host, stopped.status.message().c_str());
    return stopped.status.code();
  } catch (const std::bad_alloc& error) {
    message.set(message.host, error.what());
    return kAssayOutOfMemory;
  } catch (const std::exception& error) {
    message.set(message.host, error.what());
  } catch (...) {
    message.set(message.host, "a value that is no std::exception");
  }
  return kAssayException;
}

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_BOUNDARY_H_
