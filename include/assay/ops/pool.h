// Pooling of x[N,C,H,W] to y[N,C,P,Q].
#ifndef ASSAY_OPS_POOL_H_
#define ASSAY_OPS_POOL_H_

#include <cstdint>
#include <vector>

#include "assay/ops/unary.h"

namespace assay {

struct PoolOp : UnaryOp {
  std::vector<int64_t> window = {2, 2};
  std::vector<int64_t> strides = {1, 1};
  std::vector<int64_t> pads = {0, 0, 0, 0};  // Top, left, bottom, right.
  std::vector<int64_t> dilations = {1, 1};
  bool ceil_mode = false;  // Keeps a last window that overhangs the padding.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("window", window);
    visit("strides", strides);
    visit("pads", pads);
    visit("dilations", dilations);
    visit("ceil_mode", ceil_mode);
  }
};

// The largest element of each window. Padding never wins.
struct MaxPool : PoolOp {
  static constexpr const char* kId = "max_pool";
};

// The mean of each window.
struct AveragePool : PoolOp {
  static constexpr const char* kId = "average_pool";
  bool count_include_pad = false;
  template <class Visit>
  void Attributes(Visit& visit) {
    PoolOp::Attributes(visit);
    visit("count_include_pad", count_include_pad);
  }
};

// The mean of each plane, as y[N,C,1,1].
struct GlobalAveragePool : UnaryOp {
  static constexpr const char* kId = "global_average_pool";
};

// The largest element of each plane, as y[N,C,1,1].
struct GlobalMaxPool : UnaryOp {
  static constexpr const char* kId = "global_max_pool";
};

}  // namespace assay

#endif  // ASSAY_OPS_POOL_H_
