// The runner's own declarations of the driver API, against the toolkit's.
#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <type_traits>

#include "runner/base/text.h"
#include "runner/device/cuda/blocking_kernel.h"
#include "runner/device/cuda/memory_comparer.h"
#include "tests/support/paths.h"

namespace assay::cuda {
namespace {

// What the runner writes for one of the header's types: int for an enum, void* for a handle.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
struct Plain<T*> {
  using Type = std::conditional_t<std::is_class_v<T>, void, typename Plain<T>::Type>*;
};
template <class R, class... Parameters>
struct Plain<R(Parameters...)> {
  using Type = typename Plain<R>::Type(typename Plain<Parameters>::Type...);
};

TEST(DriverApi, HasTheToolkitsSignaturesAndSymbols) {
  void* stub = dlopen(ASSAY_DRIVER_STUB, RTLD_LAZY);
  ASSERT_NE(stub, nullptr) << dlerror();
#define ASSAY_COMPARE(name, ...)                                                              \
  EXPECT_TRUE((std::is_same_v<Plain<decltype(::name)>::Type, Result(__VA_ARGS__)>)) << #name; \
  EXPECT_NE(dlsym(stub, #name), nullptr) << #name;
  ASSAY_CUDA_DRIVER_FUNCTIONS(ASSAY_COMPARE)
#undef ASSAY_COMPARE
}

TEST(DriverApi, HasTheToolkitsConstants) {
  using Pair = std::pair<int, int>;
  for (const auto& [ours, theirs] :
       {Pair{kSuccess, CUDA_SUCCESS},
        {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
        {kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
        {kNoDevice, CUDA_ERROR_NO_DEVICE},
        {kNotReady, CUDA_ERROR_NOT_READY},
        {kNonBlockingStream, CU_STREAM_NON_BLOCKING},
        {kMappedHostMemory, CU_MEMHOSTALLOC_DEVICEMAP},
        {kFreeOnLaunch, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH},
        {kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED},
        {kDefaultComputeMode, CU_COMPUTEMODE_DEFAULT},
        {kKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {kComputeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
        {kMemoryKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {kMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {kMajorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {kMinorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR}}) {
    EXPECT_EQ(ours, theirs);
  }
}

TEST(DriverApi, TheRunnersKernelsAssemble) {
  const test::TempFolder folder;
  for (const char* ptx : {BlockingKernel::Ptx(), MemoryComparer::Ptx()}) {
    const std::string command = ShellQuote(ASSAY_TOOLKIT_BIN "/ptxas") + " -arch=sm_75 " +
                                ShellQuote(folder.Write("kernel.ptx", ptx)) + " -o " +
                                ShellQuote(folder / "kernel.cubin");
    // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
    EXPECT_EQ(std::system(command.c_str()), 0);
  }
}

}  // namespace
}  // namespace assay::cuda
