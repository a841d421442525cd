// Kernels for the scripted GPU, whose time is counted and so the same on every machine. Each line
// of the file `paces` beside the plugin gives a name and nanoseconds. A negative pace is a wrong
// kernel. The file `habit`, if there is one, names what all of them do besides, and a number:
//   stalls N  every Nth call takes N + 1 times as long, which doubles the mean
//   tires N   calls take twice as long after the first N
//   tunes N   the first N calls take twenty times as long
//   warms N   they take half as long again
//   leaks N   every call keeps N KiB
//   settles N a call on another address than the last takes N times as long
//   spins N   leaves N threads spinning
//   hoards N  holds N MiB
//   dawdles N its first call takes N ms more on the real clock
#include <dlfcn.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>
#include <vector>

#include "assay/plugin.h"
#include "tests/device/scripted/gpu.h"

namespace assay::scripted {
namespace {

struct Habit {
  // Acts on it, and returns how many times its pace this call takes.
  double Call(const void* address) {
    ++calls;
    if (name == "stalls" && calls % number == 0) return static_cast<double>(number + 1);
    if (name == "tires" && calls > number) return 2;
    if (name == "tunes" && calls <= number) return 20;
    if (name == "warms" && calls <= number) return 1.5;
    if (name == "leaks") leaked.emplace_back(number << 10U, 1);
    if (name == "settles" && std::exchange(last, address) != address)
      return static_cast<double>(number);
    if (calls > 1) return 1;
    if (name == "hoards") hoard.assign(number << 20U, 1);
    if (name == "dawdles") std::this_thread::sleep_for(std::chrono::milliseconds(number));
    for (size_t i = 0; name == "spins" && i < number; ++i) {
      std::thread([] {
        while (true) std::this_thread::yield();
      }).detach();
    }
    return 1;
  }

  std::string name;
  size_t number = 0;
  size_t calls = 0;
  const void* last = nullptr;
  std::vector<char> hoard = {};
  std::vector<std::vector<char>> leaked = {};
};

void AddKernel(Registry& registry, const std::string& name, double ns, const Habit& habit) {
  registry.Add(name, [ns, own = std::make_shared<Habit>(habit)](Cuda& cuda, const Relu& /*op*/,
                                                                In<float> x, Out<float> y) {
    Gpu::Get().Launch(cuda.stream(), own->Call(x.data()) * std::abs(ns) - kGapNs,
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
  const std::filesystem::path folder = std::filesystem::path(self.dli_fname).parent_path();
  Habit habit;
  std::ifstream(folder / "habit") >> habit.name >> habit.number;
  std::ifstream paces(folder / "paces");
  double ns = 0;
  for (std::string name; paces >> name >> ns;) AddKernel(registry, name, ns, habit);
}

}  // namespace
}  // namespace assay::scripted

ASSAY_PLUGIN(registry) { assay::scripted::AddAll(registry); }
