// The state of a plugin's simulator. CUDA's interface has no handle to hang it on.
#ifndef ASSAY_SIM_SIMULATOR_H_
#define ASSAY_SIM_SIMULATOR_H_

#include <cstdint>
#include <map>
#include <string>

#include "assay/sim/cuda_runtime.h"
#include "sim/fibers.h"
#include "sim/global_memory.h"
#include "sim/order.h"
#include "sim/shared_memory.h"
#include "sim/streams.h"

namespace assay::sim {

class Scheduler;

struct Simulator {
  Simulator();

  uint8_t poison() const { return PoisonOf(call.schedule); }
  void NoteProgress() const {
    if (call.progress != nullptr) call.progress(call.host);
  }

  // Makes this the current work. Returns false if the call has failed, so that nothing more runs.
  bool Begin(const char* name, Site site, cudaStream_t stream);
  // Leaves an error for cudaGetLastError, as a GPU would, and returns it.
  cudaError_t Refuse(cudaError_t code, std::string why);
  void NoteRace(std::string text);
  // Ends the launch, if one is running, and then the call.
  [[noreturn]] void Stop(int32_t status, std::string message);

  AssayCall call = {};
  Status failure;
  cudaError_t pending = cudaSuccess;
  cudaError_t described = cudaSuccess;
  std::string description;
  std::string race;  // The call's first read that raced.
  bool noted_unset_read = false;
  bool noted_absent_lane = false;

  uint64_t now = 1;  // See history.h.
  uint64_t call_began = 0;
  Streams streams;
  GlobalMemory global;
  SharedMemory shared;
  std::map<const void*, size_t> shared_limits;  // What cudaFuncSetAttribute gave each kernel.

  Fibers fibers;
  Scheduler* running = nullptr;
  const void* kernel = nullptr;  // Of the latest launch, once it is known.
  bool in_device_code = false;
};

#pragma GCC visibility push(hidden)
extern Simulator simulator;
#pragma GCC visibility pop

// Each way from device code into the simulator holds one of these. The linker may give the
// simulator the user's instrumented copies of the standard library's templates, and their accesses
// must not be checked.
class Unchecked {
 public:
  [[gnu::always_inline]] Unchecked() : before_(simulator.in_device_code) {
    simulator.in_device_code = false;
  }
  Unchecked(const Unchecked&) = delete;
  Unchecked& operator=(const Unchecked&) = delete;
  [[gnu::always_inline]] ~Unchecked() { simulator.in_device_code = before_; }

 private:
  bool before_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_SIMULATOR_H_
