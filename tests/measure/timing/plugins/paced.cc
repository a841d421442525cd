// Kernels for the scripted GPU, whose time is counted and so the same on every machine. Each line
// of the file `paces` beside the plugin gives a name and nanoseconds. A negative pace is a wrong
// kernel.
#include <dlfcn.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "assay/plugin.h"
#include "tests/device/scripted/gpu.h"

namespace assay::scripted {
namespace {

void AddKernel(Registry& registry, const std::string& name, double ns) {
  registry.Add(name, [ns](Cuda& cuda, const Relu& /*op*/, In<float> x, Out<float> y) {
    Gpu::Get().Launch(cuda.stream(), std::abs(ns) - kGapNs,
                      [ns, from = OnHost(x.data()), to = OnHost(y.data()), size = x.size()] {
                        for (int64_t i = 0; i < size; ++i)
                          to[i] = from[i] < 0 && ns > 0 ? 0 : from[i];
                      });
    return Ok();
  });
}

void AddAll(Registry& registry) {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&AddKernel), &self);
  std::ifstream paces(std::filesystem::path(self.dli_fname).replace_filename("paces"));
  double ns = 0;
  for (std::string name; paces >> name >> ns;) AddKernel(registry, name, ns);
}

}  // namespace
}  // namespace assay::scripted

ASSAY_PLUGIN(registry) { assay::scripted::AddAll(registry); }
