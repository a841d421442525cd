// Runs device code in the test's own process. It may use the host's memory, which is not checked.
#ifndef ASSAY_TESTS_SIM_FIXTURE_CUH_
#define ASSAY_TESTS_SIM_FIXTURE_CUH_

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "assay/cuda.h"
#include "assay/internal/boundary.h"
#include "runner/worker/ipc/parent/code_marks.h"

namespace assay::test {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr unsigned kAll = 0xFFFFFFFFU;

// Runs `host` as a kernel's call, and returns the fault's text, or nothing.
inline std::string Call(const std::function<void()>& host, uint64_t schedule = 0,
                        AssayCall call = {}) {
  call.struct_size = sizeof call;
  call.schedule = schedule;
  const Cuda cuda(call);
  try {
    host();
  } catch (const internal::Stopped& stopped) {
    EXPECT_FALSE(stopped.status.ok());
  }
  return ResolveMarks(Cuda::Finish(Ok()).message());
}

// Forward and in reverse, as in every test of a kernel.
inline std::string CallTwice(const std::function<void()>& host) {
  const std::string forward = Call(host, 0);
  return forward.empty() ? Call(host, 1) : forward;
}

template <class Body>
__global__ void RunBody(Body body) {
  body();
}

template <class Body>
std::string RunTwice(dim3 grid, dim3 block, const Body& body) {
  return CallTwice([&] { RunBody<<<grid, block>>>(body); });
}

// Zeros in global memory.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) {
    cudaMallocManaged(&data_, count * sizeof(T));
    Clear();
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  void Clear() const { std::fill_n(data_, count_, T(0)); }
  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  size_t count_;
};

// Each test runs forward, in reverse and in two seeded orders.
class SimTest : public testing::TestWithParam<uint64_t> {
 protected:
  // Runs `body` as every thread.
  template <class Body>
  static std::string Run(dim3 grid, dim3 block, const Body& body, size_t shared_bytes = 0) {
    return Call([&] { RunBody<<<grid, block, shared_bytes>>>(body); }, GetParam());
  }
};

inline auto Schedules() { return testing::Values(0, 1, 2, 3); }

// "at FILE:LINE" for a line near the caller's.
inline std::string AtLine(int offset, sim::Site site = sim::Site::Here()) {
  return "at " + std::string(std::strrchr(site.file, '/') + 1) + ":" +
         std::to_string(site.line + offset);
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_SIM_FIXTURE_CUH_
