// An op with many right answers: the indices of each row's k largest values, in any order, and
// with ties broken in any way. A validator judges them.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

namespace {

// A NaN counts as the lowest value.
double Rank(double value) { return std::isnan(value) ? -HUGE_VAL : value; }

struct TopK {
  static constexpr const char* kId = "top_indices";
  static constexpr assay::Operand kOperands[] = {
      assay::Input("x"), assay::Output("index").Usually<int32_t>().Validated()};
  int64_t k = 4;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("k", k);
  }

  assay::Shapes OutputShapes(const assay::Shapes& in) const {
    assay::Require(in[0].size() == 2 && k > 0 && k <= in[0][1], "expected rows of at least k");
    return {{in[0][0], k}};
  }

  void Reference(assay::RefIn x, assay::RefOut index) const {
    std::vector<int64_t> order(x.width());
    for (int64_t row = 0; row < x.rows(); ++row) {
      const double* values = x.data() + row * x.width();
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int64_t a, int64_t b) { return Rank(values[a]) > Rank(values[b]); });
      std::copy_n(order.begin(), k, &index[row * k]);
    }
  }

  assay::Status Validate(assay::RefIn x, assay::RefIn index) const {
    for (int64_t row = 0; row < x.rows(); ++row) {
      const double* values = x.data() + row * x.width();
      const std::string where = "row " + std::to_string(row);
      std::vector<bool> chosen(x.width());
      double least = HUGE_VAL;
      for (int64_t i = 0; i < k; ++i) {
        const auto at = static_cast<int64_t>(index[row * k + i]);
        if (at < 0 || at >= x.width()) return assay::Error(where + " has an index out of range");
        if (chosen[at]) return assay::Error(where + " has an index twice");
        chosen[at] = true;
        least = std::min(least, Rank(values[at]));
      }
      for (int64_t i = 0; i < x.width(); ++i) {
        if (!chosen[i] && Rank(values[i]) > least)
          return assay::Error(where + " leaves out a larger value");
      }
    }
    return assay::Ok();
  }
};

assay::Status Select(assay::Cpu& /*cpu*/, const TopK& op, assay::In<float> x,
                     assay::Out<int32_t> index) {
  std::vector<int32_t> order(x.dim(1));
  for (int64_t row = 0; row < x.rows(); ++row) {
    const float* values = x.data() + row * x.dim(1);
    std::iota(order.begin(), order.end(), 0);
    std::nth_element(order.begin(), order.begin() + op.k - 1, order.end(),
                     [&](int32_t a, int32_t b) { return Rank(values[a]) > Rank(values[b]); });
    std::copy_n(order.begin(), op.k, index.data() + row * op.k);
  }
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<TopK>();
  registry.Add("acme.select", Select);
}
