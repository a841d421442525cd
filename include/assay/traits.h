// What a kernel declares about itself. The defaults suit an ordinary, careful kernel.
#ifndef ASSAY_TRAITS_H_
#define ASSAY_TRAITS_H_

#include <string>

#include "assay/abi.h"

namespace assay {

enum class Strides {
  kDense,
  kOuter,  // Any stride on every axis but the last.
  kAny,    // Any stride on any axis, zero on inputs too.
};

struct Traits {
  // Arithmetic. Error limits follow from these, and looser ones are printed beside the verdict.
  // Bits count the significand with its leading one: f32 has 24, TF32 and f16 11, bf16 8.
  // Eleven bits admit f16's range as well.
  int accumulator_bits = 24;
  int input_bits = 24;                 // Inputs are cut to this before they are used.
  bool rounded_intermediates = false;  // Steps and partial sums are rounded to the test's dtype.
  bool approximate_math = false;       // exp, tanh, rsqrt and the like are good to 11 bits.
  bool transform = false;              // Winograd or FFT.
  bool truncated_sums = false;         // Additions round toward zero, as in tensor cores.

  // Whether equal inputs give equal bits. To exempt some outputs only, name them: "dgain,dbias".
  bool deterministic = true;
  std::string nondeterministic_outputs;

  // Layouts. Each claim adds tests.
  Strides strides = Strides::kDense;
  bool unaligned = false;
  // Outputs that share an input's buffer, as output=input: "y=x,sum=residual".
  std::string in_place;

  // What the machine must have, written as in a skip list: "avx512f", "sm>=80".
  std::string hardware;
  bool uses_cudnn = false;

  // It launches on CUDA's default stream. The runner then works there too, and Cuda::stream() is
  // null.
  bool default_stream = false;

  // More arithmetic. Sums have `accumulator_bits` for only this many terms at a time, and are then
  // added up in f32, as in an fp8 GEMM. Zero is for the whole sum.
  int accumulator_terms = 0;
  // Inputs that the kernel turns into integers with a shared scale, as input=bits: "a=8,b=4".
  std::string quantized_inputs;
  int quantization_block = 32;  // The elements that share a scale. Zero is for any number.

  // A row's bits depend on neither the number of rows, its place among them nor its neighbours.
  // The claim adds tests.
  bool batch_invariant = false;
};

namespace internal {

// The result borrows from `traits`.
inline AssayTraits ToAbi(const Traits& traits) {
  AssayTraits abi = {};
  abi.struct_size = sizeof abi;
  abi.accumulator_bits = traits.accumulator_bits;
  abi.input_bits = traits.input_bits;
  abi.rounded_intermediates = traits.rounded_intermediates;
  abi.approximate_math = traits.approximate_math;
  abi.transform = traits.transform;
  abi.truncated_sums = traits.truncated_sums;
  abi.nondeterministic = !traits.deterministic;
  abi.strides = static_cast<int32_t>(traits.strides);
  abi.unaligned = traits.unaligned;
  abi.uses_cudnn = traits.uses_cudnn;
  abi.nondeterministic_outputs = traits.nondeterministic_outputs.c_str();
  abi.in_place = traits.in_place.c_str();
  abi.hardware = traits.hardware.c_str();
  abi.default_stream = traits.default_stream;
  abi.accumulator_terms = traits.accumulator_terms;
  abi.quantized_inputs = traits.quantized_inputs.c_str();
  abi.quantization_block = traits.quantization_block;
  abi.batch_invariant = traits.batch_invariant;
  return abi;
}

}  // namespace internal
}  // namespace assay

#endif  // ASSAY_TRAITS_H_
