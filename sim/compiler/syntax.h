// Turns the syntax that only nvcc reads into C++. include/assay/internal/sim_syntax.h has what the
// new code calls.
#ifndef ASSAY_SIM_COMPILER_SYNTAX_H_
#define ASSAY_SIM_COMPILER_SYNTAX_H_

#include "sim/compiler/outline.h"
#include "sim/compiler/source.h"

namespace assay::sim {

// Rewrites launches, shared variables, launch bounds and the words for execution spaces. What it
// cannot read it leaves for the compiler to report.
void RewriteSyntax(Source& source, const Outline& outline);

// nvcc reads a file once for the device and once, without __CUDA_ARCH__, for the host. This gives
// the host's functions in `device` the bodies that they have in `host`. Both have been rewritten.
void TakeHostFunctions(Source& device, const Outline& device_outline, const Source& host,
                       const Outline& host_outline);

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_SYNTAX_H_
