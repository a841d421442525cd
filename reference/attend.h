// The arithmetic of one head of attention, for a few queries at a time, so that memory grows with
// the sequence and not its square.
//
// An error d in the score of key j moves y by p_j · d · (v_j - y), where p are the softmax's
// weights. No product gives a sum of |v_j - y|, so it is bounded in two ways that matter: the
// heaviest key is taken by itself, and the others are measured from the mean of all values.
#ifndef ASSAY_REFERENCE_ATTEND_H_
#define ASSAY_REFERENCE_ATTEND_H_

#include <cstdint>
#include <memory>
#include <span>

#include "reference/product.h"
#include "reference/rounding.h"

namespace assay::reference {

// What is left of one query's scores.
struct Softmaxed {
  double max = -kInfinity;
  double sum = 0;
  // The mean size of the exponents' terms, weighted by p. Half of |max| is one of them.
  double weight = 0;
  double concentration = 0;  // √Σp² over Σp for the keys, from 1/√keys up to 1.
  bool masked = true;
  // The heaviest key, and its share of `weight`.
  int64_t top = 0;
  double top_weight = 0;
  double sink_weight = 0;    // The sink's share of `weight`.
  double largest_value = 0;  // The largest finite |v| of the head.
};

struct Query {
  const double* q;
  const double* bias;  // May be null.
  int64_t keys;        // It sees those from `first_key` up to this.
  double* y;
  double* spread;  // Gets the sum of p · |v - y| times the size of the exponent's terms.
  double* staged;  // Gets the sum of p · |v|.
  int64_t first_key = 0;
  double sink = -kInfinity;  // One more score, which has no value.
  Softmaxed softmaxed = {};
};

struct KeyHead {
  Factor k;
  Factor v;
  double scale;
  int64_t bias_stride;
  double smallest;  // A weight below this is rounded as coarsely as if it had this size.
  double softcap;
};

// Keeps the last head's keys and values, which must not change while it lives.
class Attender {
 public:
  Attender();
  ~Attender();

  void Attend(const KeyHead& head, std::span<Query> queries);
  // For a caller that puts other keys at the same address.
  void Forget();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ATTEND_H_
