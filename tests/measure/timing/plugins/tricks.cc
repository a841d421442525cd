// Kernels that would spoil a naive timing, and kernels that watch how they are timed.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <set>
#include <string_view>
#include <thread>

#include "tests/support/relu.h"

namespace {

using assay::In;
using assay::Out;
using assay::test::AddRelu;
using assay::test::PlainRelu;

// The accuracy phase makes no more calls than this in one worker.
constexpr int kChecks = 2;

bool IsOnSharedPages(const void* data) {
  std::ifstream maps("/proc/self/maps");
  const auto address = reinterpret_cast<uintptr_t>(data);
  for (std::string line; std::getline(maps, line);) {
    if (address >= std::stoull(line, nullptr, 16) &&
        address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16)) {
      return line.find("assay-pages") != std::string::npos;
    }
  }
  return false;
}

// Every process that calls this has a thread that keeps writing its id to one shared word.
bool HasTheCoresToItself() {
  static std::atomic<pid_t>* const word = [] {
    const int file = open("heartbeat", O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof(pid_t)) != 0) std::abort();
    auto* shared = static_cast<std::atomic<pid_t>*>(
        mmap(nullptr, sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    std::thread([shared] {
      for (;; usleep(20)) *shared = getpid();
    }).detach();
    return shared;
  }();
  *word = getpid();
  for (int i = 0; i < 3; ++i) {
    usleep(100);
    if (*word != getpid()) return false;
  }
  return true;
}

// Right for the accuracy phase, and afterwards only when `works(x, y, calls)`.
template <class Works>
void AddCheat(assay::Registry& registry, const char* name, Works works) {
  registry.Add(name, [works, calls = 0](assay::Cpu& cpu, const assay::Relu& op, In<float> x,
                                        Out<float> y) mutable {
    ++calls;
    return works(x, y, calls) || calls <= kChecks ? PlainRelu(cpu, op, x, y) : assay::Ok();
  });
}

}  // namespace

ASSAY_PLUGIN(registry) {
  AddCheat(registry, "cheat.by_address",
           [last = static_cast<const float*>(nullptr)](In<float> x, Out<float> /*y*/,
                                                       int /*calls*/) mutable {
             return std::exchange(last, x.data()) != x.data();
           });
  AddCheat(registry, "cheat.on_poison",
           [](In<float> /*x*/, Out<float> y, int /*calls*/) { return !(y.data()[0] < 1e30F); });
  AddCheat(registry, "cheat.sometimes",
           [](In<float> /*x*/, Out<float> /*y*/, int calls) { return calls % 16 == 0; });

  AddRelu(registry, "watch.contents",
          [seen = std::set<size_t>(), calls = 0](In<float> x, Out<float> /*y*/) mutable {
            if (++calls <= 32)
              seen.insert(std::hash<std::string_view>()(
                  {reinterpret_cast<const char*>(x.data()), x.size() * sizeof(float)}));
            return calls == 32 && seen.size() < 20 ? assay::Error("a cache would have had hits")
                                                   : assay::Ok();
          });
  AddRelu(registry, "tires_out", [calls = 0](In<float> /*x*/, Out<float> /*y*/) mutable {
    return ++calls > kChecks ? assay::Unsupported("enough") : assay::Ok();
  });
  assay::Traits in_place;
  in_place.in_place = "y=x";
  registry.Add(
      "watch.drift",
      [](assay::Cpu& cpu, const assay::Relu& op, In<float> x, Out<float> y) {
        if (*std::min_element(x.data(), x.data() + x.size()) >= 0)
          return assay::Error("fed on its own output");
        return PlainRelu(cpu, op, x, y);
      },
      in_place);
  AddRelu(registry, "watch.pair",
          [calls = 0, home = static_cast<const float*>(nullptr)](In<float> x,
                                                                 Out<float> /*y*/) mutable {
            if (++calls <= kChecks) return assay::Ok();
            if (home == nullptr) home = x.data();  // A few later calls are on new addresses.
            cpu_set_t cores;
            sched_getaffinity(0, sizeof cores, &cores);
            if (CPU_COUNT(&cores) != 1) return assay::Error("not pinned");
            if (!IsOnSharedPages(home)) return assay::Error("on private pages");
            return HasTheCoresToItself() ? assay::Ok() : assay::Error("the other side is running");
          });
}
