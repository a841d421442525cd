// The ways of filling inputs. docs/accuracy.md says which fault each one exposes.
//
// Goldens hold hashes of what these make, so a recipe never changes: add one with a new name.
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
  bool target;              // The recipe is aimed at this operand.
  int fill;                 // kAssayFill…
  const DType* dtype;
  int64_t width;
};

std::vector<std::string> RecipeNames();

// Whether rounding errors on such inputs are independent, so that statistics apply to them.
inline bool IsBenign(std::string_view recipe) { return recipe.empty() || recipe == "positive"; }

// Fills `values`, and then does as RoundInput. The result does not depend on `threads`.
void MakeInput(const InputFill& how, const Random& random, std::span<double> values,
               std::byte* packed, int threads = 1);

// Stores `values` in `packed`, and leaves them as that holds them.
void RoundInput(const DType& dtype, std::span<double> values, std::byte* packed, int threads = 1);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_RECIPES_H_
