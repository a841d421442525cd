// What the backends over NVIDIA's libraries share.
#ifndef ASSAY_KERNELS_NVIDIA_LIBRARY_H_
#define ASSAY_KERNELS_NVIDIA_LIBRARY_H_

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "assay/nvidia_library.h"
#include "assay/status.h"

namespace assay::nvidia {

// Carries a Status out of a chain of library calls, to Attempt.
struct Stop : std::exception {
  explicit Stop(Status why) : status(std::move(why)) {}
  const char* what() const noexcept override { return status.message().c_str(); }

  Status status;
};

template <class Body>
Status Attempt(const Body& body) {
  try {
    body();
    return Ok();
  } catch (const Stop& stop) {
    return stop.status;
  }
}

// Stays loaded. Whatever is missing throws Stop with assay::Unavailable.
class Library {
 public:
  explicit Library(std::string file) : file_(std::move(file)) {
    std::string error;
    handle_ = OpenNvidiaLibrary(file_, error);
    if (handle_ == nullptr) throw Stop(Unavailable(error));
  }

  template <class Function>
  Function* Find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) throw Stop(Unavailable(file_ + " has no " + name));
    return reinterpret_cast<Function*>(function);
  }

 private:
  std::string file_;
  void* handle_;
};

// Declares a member that points to the function `name` of the member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define ASSAY_NVIDIA_FUNCTION(name) decltype(::name)* name = library.Find<decltype(::name)>(#name)

// Both libraries take sizes as int.
inline int Narrow(int64_t size) {
  if (size > INT32_MAX) throw Stop(Unsupported("the library takes sizes below 2^31"));
  return static_cast<int>(size);
}

}  // namespace assay::nvidia

#endif  // ASSAY_KERNELS_NVIDIA_LIBRARY_H_
