// Which of a call's launches and copies a GPU would have to run before which others.
//
// Each stream, each event and the host know, for every stream, the time of the latest work on it
// that they come after.
#ifndef ASSAY_SIM_STREAMS_H_
#define ASSAY_SIM_STREAMS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

class Streams {
 public:
  using Knowledge = std::map<cudaStream_t, uint64_t>;

  struct Work {
    const char* name;  // Such as "a launch".
    Site site;
    cudaStream_t stream;
    uint64_t time;
    bool uses_operands = false;
  };

  // The runner writes the inputs on `own` at `time`. With `idle`, the host has waited for that,
  // and will wait for the whole device afterwards.
  void BeginCall(cudaStream_t own, uint64_t time, bool idle);
  // Work on the operands that the runner's stream would not wait for, or null.
  const Work* FindUnjoined();

  cudaStream_t Create(bool blocking);
  // What is queued on `stream` comes after this.
  Knowledge& After(cudaStream_t stream);
  void Wait(cudaStream_t stream, const Knowledge& event) { Join(After(stream), event); }
  void WaitOnHost(const Knowledge& event) { Join(host_, event); }
  void WaitForAll();

  // Makes this the current work.
  void Begin(const Work& work);
  Work& current() { return work_.back(); }
  // Whether the current work may overlap any earlier work of this call, or later work may.
  bool forked() const { return forked_; }
  // The work that was current at `time`, if the current work does not come after it.
  const Work* Unordered(uint64_t time);
  bool InputsHaveArrived() { return Unordered(work_.front().time) == nullptr; }

  // Such as "a launch at norm.cu:12 is on the default stream".
  std::string Describe(const Work& work) const;

 private:
  struct Stream {
    Knowledge after;
    bool blocking = false;  // It and the default stream wait for each other.
  };

  static void Join(Knowledge& into, const Knowledge& from);

  std::map<cudaStream_t, Stream> streams_;
  Knowledge host_;
  std::vector<Work> work_;  // The first is the runner's.
  uintptr_t created_ = 0;
  bool forked_ = false;
  bool idle_ = false;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_STREAMS_H_
