// Runs device code in the test's own process.
#ifndef ASSAY_TESTS_SIM_FIXTURE_H_
#define ASSAY_TESTS_SIM_FIXTURE_H_

#include <gmock/gmock.h>

#include <string>

#include "assay/launch.h"

namespace assay::test {

// Each test runs forward, in reverse and in two seeded orders.
class SimTest : public testing::TestWithParam<uint64_t> {
 protected:
  // Runs `body` as every thread, and returns the error's text, or nothing.
  template <class Body>
  static std::string Run(dim3 grid, dim3 block, const Body& body, size_t shared_bytes = 0) {
    sim::BeginCall(GetParam(), nullptr);
    Launch(
        +[](const Body* thread) { (*thread)(); }, grid, block, shared_bytes, nullptr, &body);
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? "" : cudaGetErrorString(error);
  }
};

inline auto Schedules() { return testing::Values(0, 1, 2, 3); }

constexpr unsigned kAll = 0xFFFFFFFFU;

}  // namespace assay::test

#endif  // ASSAY_TESTS_SIM_FIXTURE_H_
