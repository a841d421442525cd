// Kernels for the scripted GPU. Each computes a ReLU in 2 µs, and uses the device in its own way.
#include "assay/plugin.h"
#include "tests/device/scripted/gpu.h"

namespace assay::scripted {
namespace {

constexpr double kKernelNs = 2000;

using Compute = std::function<void()>;
using Start = std::function<Status(Gpu& gpu, void* stream, const Compute& compute)>;

Status Checked(int error) {
  return error == 0 ? Ok() : DeviceError("error " + std::to_string(error));
}

void AddKernel(Registry& registry, const std::string& name, const Start& start) {
  registry.Add("scripted." + name, [start](Cuda& cuda, const Relu&, In<float> x, Out<float> y) {
    return start(Gpu::Get(), cuda.stream(),
                 [from = OnHost(x.data()), to = OnHost(y.data()), size = x.size()] {
                   for (int64_t i = 0; i < size; ++i) to[i] = from[i] < 0 ? 0 : from[i];
                 });
  });
}

// Work on a stream of its own, which may wait for the runner's and be waited for.
Start Beside(bool slow, bool forked, bool joined) {
  return [=](Gpu& gpu, void* stream, const Compute& compute) {
    static Stream& side = gpu.NewStream();
    side.slow = slow;
    if (forked) gpu.Order(stream, &side);
    gpu.Launch(&side, kKernelNs, compute);
    if (joined) gpu.Order(&side, stream);
    return Ok();
  };
}

void AddAll(Registry& registry) {
  const Start plain = [](Gpu& gpu, void* stream, const Compute& compute) {
    return Checked(gpu.Launch(stream, kKernelNs, compute));
  };
  AddKernel(registry, "illegal", [=](Gpu& gpu, void* stream, const Compute&) {
    return plain(gpu, stream, [&gpu] { gpu.sticky_error = kIllegalAddress; });
  });
  AddKernel(registry, "plain", plain);
  AddKernel(registry, "default_stream",
            [=](Gpu& gpu, void*, const Compute& compute) { return plain(gpu, nullptr, compute); });
  AddKernel(registry, "waits", [=](Gpu& gpu, void* stream, const Compute& compute) {
    if (const int error = gpu.Wait(gpu.StreamOf(stream))) return Checked(error);
    return plain(gpu, stream, compute);
  });
  AddKernel(registry, "unforked", Beside(false, false, true));
  AddKernel(registry, "unjoined", Beside(true, true, false));
  AddKernel(registry, "joined", Beside(true, true, true));
}

}  // namespace
}  // namespace assay::scripted

ASSAY_PLUGIN(registry) { assay::scripted::AddAll(registry); }
