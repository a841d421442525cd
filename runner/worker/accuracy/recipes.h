// Generates the inputs of a case. A recipe is a named kind of values that exposes one kind of
// fault: `large`, for example, breaks a softmax that does not subtract the maximum.
// docs/accuracy.md lists them all.
//
// Goldens hold hashes of these inputs, so a recipe never changes. Add one with a new name instead.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_RECIPES_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_RECIPES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/base/dtype.h"
#include "runner/base/random.h"

namespace assay {

struct InputFill {
  std::string_view recipe;  // A name that is not in RecipeNames gives random values.
  bool target;              // Whether this is the operand that the recipe is aimed at.
  int fill;  // The kind of values that the op declares for the operand, such as kAssayFillSigned.
  const DType* dtype;
  int64_t width;
};

std::vector<std::string> RecipeNames();

// Whether rounding errors on such inputs are independent, so that statistics apply to them.
inline bool IsBenign(std::string_view recipe) { return recipe.empty() || recipe == "positive"; }

// Generates `values` and passes them to RoundInput. The result does not depend on `threads`.
void MakeInput(const InputFill& how, const Random& random, std::span<double> values,
               std::byte* packed, int threads = 1);

// Encodes `values` into `packed`, and replaces them by the rounded values, so that the reference
// sees exactly what the kernel sees.
void RoundInput(const DType& dtype, std::span<double> values, std::byte* packed, int threads = 1);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_RECIPES_H_
