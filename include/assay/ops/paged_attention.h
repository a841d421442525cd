// Attention as a server runs it: over a paged cache, and in parts that are merged.
#ifndef ASSAY_OPS_PAGED_ATTENTION_H_
#define ASSAY_OPS_PAGED_ATTENTION_H_

#include <cmath>
#include <cstdint>

#include "assay/operand.h"

namespace assay {

// Attention for B sequences. The queries of sequence b are rows q_offsets[b] up to q_offsets[b + 1]
// of q[T,H,D], and are the last of its kv_lengths[b] tokens. Its key j lies in slot j % PAGE of
// page page_table[b, j / PAGE] of k_cache[pages,PAGE,G,D], and its value likewise in v_cache. Keys
// and values are multiplied by k_scale and v_scale, which are [1] or [G]. y is [T,H,E] and lse
// [T,H].
struct PagedAttention {
  static constexpr const char* kId = "paged_attention";
  static constexpr Operand kOperands[] = {Input("q"),
                                          Input("k_cache").Made(),
                                          Input("v_cache").Made(),
                                          Input("page_table").Made().Usually<int32_t>(),
                                          Input("kv_lengths").Made().Usually<int32_t>(),
                                          Input("q_offsets").Made().Usually<int32_t>(),
                                          Input("k_scale").Optional().Positive().Usually<float>(),
                                          Input("v_scale").Optional().Positive().Usually<float>(),
                                          Input("sinks").Optional().Constant().Usually<float>(),
                                          Output("y"),
                                          Output("lse").Optional().Usually<float>()};
  float scale = 0;             // Zero means 1/√D; use Scale.
  bool causal = true;          // A query sees the keys up to its own position.
  bool heads_outside = false;  // The caches are [pages,G,PAGE,·].
  int64_t latent = 0;  // Unless it is zero, a value is the first `latent` elements of its key, and
                       // v_cache is empty.
  int64_t window_left = -1;   // A query sees at most this many keys before its own position,
  int64_t window_right = -1;  // and this many after it. -1 is for any number.
  float softcap = 0;  // Unless it is zero, a scaled score s becomes softcap · tanh(s / softcap).
  bool base2_lse = false;  // lse is a logarithm to base 2.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("scale", scale);
    visit("causal", causal);
    visit("heads_outside", heads_outside);
    visit("latent", latent);
    visit("window_left", window_left);
    visit("window_right", window_right);
    visit("softcap", softcap);
    visit("base2_lse", base2_lse);
  }

  float Scale(int64_t depth) const {
    return scale != 0 ? scale : static_cast<float>(1 / std::sqrt(static_cast<double>(depth)));
  }
};

// Joins attention over several parts of the keys. y[T,H,D] is the mean of y_parts[PARTS,T,H,D] with
// the weights exp(lse_parts[PARTS,T,H]), and lse[T,H] is the logarithm of their sum. A part without
// keys has a y of zeros and an lse of -inf.
struct MergeAttention {
  static constexpr const char* kId = "merge_attention";
  static constexpr Operand kOperands[] = {Input("y_parts").Made(),
                                          Input("lse_parts").Made().Usually<float>(), Output("y"),
                                          Output("lse").Optional().Usually<float>()};
  bool base2_lse = false;       // Every lse is a logarithm to base 2.
  bool plus_inf_empty = false;  // A part without keys has an lse of +inf.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("base2_lse", base2_lse);
    visit("plus_inf_empty", plus_inf_empty);
  }
};

// Writes k[T,G,D] / k_scale and v[T,G,E] / v_scale to caches as paged_attention reads them. Token t
// goes to slot slots[t] % PAGE of page slots[t] / PAGE, or nowhere if that is negative. All other
// slots keep their values.
struct CacheWrite {
  static constexpr const char* kId = "cache_write";
  static constexpr Operand kOperands[] = {Input("k"),
                                          Input("v"),
                                          Input("slots").Made().Usually<int64_t>(),
                                          Input("k_cache"),
                                          Input("v_cache"),
                                          Input("k_scale").Optional().Positive().Usually<float>(),
                                          Input("v_scale").Optional().Positive().Usually<float>(),
                                          Output("new_k_cache").Over("k_cache"),
                                          Output("new_v_cache").Over("v_cache")};
  bool heads_outside = false;  // The caches are [pages,G,PAGE,·], not [pages,PAGE,G,·].
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("heads_outside", heads_outside);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_PAGED_ATTENTION_H_
