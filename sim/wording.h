// The parts of the simulator's messages.
#ifndef ASSAY_SIM_WORDING_H_
#define ASSAY_SIM_WORDING_H_

#include <cstdint>
#include <string>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

// "(3,0,0)"
std::string Text(uint3 index);
// "64x2x1"
std::string Text(dim3 size);
// "norm.cu:12"
std::string Text(Site site);
std::string Hex(uint64_t number);

// " at norm.cu:12", or nothing if the place is unknown.
std::string At(Site site);
// The place of the call that returns to `address`, as a mark that the runner turns into a file and
// a line. See runner/worker/ipc/parent/code_marks.h.
std::string MarkOf(const void* address);

// Prints what may be harmless, and is shown beside a wrong result.
void Note(const std::string& text);

uint3 Unflatten(uint64_t index, dim3 size);

}  // namespace assay::sim

#endif  // ASSAY_SIM_WORDING_H_
