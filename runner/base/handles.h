// Owners of the operating system's handles.
#ifndef ASSAY_RUNNER_BASE_HANDLES_H_
#define ASSAY_RUNNER_BASE_HANDLES_H_

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <new>
#include <system_error>
#include <utility>

#include "runner/base/error.h"

namespace assay {

// Passes on the result of a system call, or throws for a negative one.
template <class T>
T CheckSystem(T result, const char* what) {
  if (result >= 0) return result;
  if (errno == EMFILE)
    throw LimitError("the limit on open files is too low; raise it with `ulimit -n`, or lower -j");
  if (errno == EFBIG) {
    throw LimitError(
        "the limit on the size of files is too low, as tensors pass between processes in files in "
        "memory; raise it with `ulimit -f`");
  }
  throw std::system_error(errno, std::generic_category(), what);
}

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

// An empty file that lives in memory. `name` only shows in /proc.
inline Fd NewMemoryFile(const char* name) {
  return Fd(CheckSystem(memfd_create(name, MFD_CLOEXEC), "memfd_create"));
}

// Two connected sockets of a `type` such as SOCK_STREAM.
inline std::pair<Fd, Fd> NewSocketPair(int type) {
  std::array<int, 2> ends = {};
  CheckSystem(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Fd(ends[0]), Fd(ends[1])};
}

class Mapping {
 public:
  Mapping() = default;
  // Shares the start of file `fd`, or, without one, maps private zeros that cost nothing until they
  // are touched. Throws std::bad_alloc.
  explicit Mapping(size_t size, int protection = PROT_READ | PROT_WRITE, int fd = -1)
      : size_(size) {
    if (size == 0) return;
    const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void* data = mmap(nullptr, size, protection, flags, fd, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    data_ = static_cast<std::byte*>(data);
  }
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

constexpr size_t RoundUp(size_t value, size_t step) { return (value + step - 1) / step * step; }

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_HANDLES_H_
