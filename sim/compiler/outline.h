// Finds functions and statements, as far as brackets and keywords show them.
#ifndef ASSAY_SIM_COMPILER_OUTLINE_H_
#define ASSAY_SIM_COMPILER_OUTLINE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "sim/compiler/source.h"

namespace assay::sim {

// Both ends belong to it.
struct Range {
  bool Holds(size_t index) const { return index >= first && index <= last; }

  size_t first;
  size_t last;
};

struct Function {
  Range body;       // With its braces.
  bool for_device;  // Device code can call it, or it holds a __device__ lambda.
};

struct Outline {
  explicit Outline(const Source& source);

  // Null outside every function.
  const Function* FunctionAt(size_t index) const;
  // A name for the namespace or the block that holds the token.
  std::string ScopeAt(const Source& source, size_t index) const;

  std::vector<Function> functions;
  std::vector<std::pair<Range, std::string>> namespaces;
};

// The innermost statement of `function` that holds the token, with those after it that could only
// be reached through it.
Range StatementsFrom(const Source& source, const Function& function, size_t index);

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_OUTLINE_H_
