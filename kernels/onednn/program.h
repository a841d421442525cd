// A list of oneDNN primitives, made once in Prepare and replayed by Run.
#ifndef ASSAY_KERNELS_ONEDNN_PROGRAM_H_
#define ASSAY_KERNELS_ONEDNN_PROGRAM_H_

#include <functional>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "assay/cpu.h"
#include "assay/planner.h"
#include "assay/view.h"

namespace assay::onednn {

using Desc = dnnl::memory::desc;
using Arguments = std::unordered_map<int, dnnl::memory>;
inline constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;
inline constexpr dnnl::memory::data_type kF32 = dnnl::memory::data_type::f32;

Desc RowMajor(const Shape& dims, dnnl::memory::data_type type);

// One operand, as Prepare sees it.
struct Tensor : internal::View<void> {
  Tensor(const AssayTensor& tensor, size_t place) : View(tensor), index(place) {}

  bool present() const { return rank() >= 0; }
  dnnl::memory::data_type type() const;
  // Its elements in their order, under other dimensions.
  Desc As(const Shape& dims) const { return RowMajor(dims, type()); }
  // Leaves the layout to the primitive.
  Desc AnyLayout(const Shape& dims) const { return {dims, type(), dnnl::memory::format_tag::any}; }
  // Its shape, with leading ones up to `rank`.
  Shape Padded(int rank) const;

  size_t index;
};

class Program {
 public:
  // Calls `build` unless `output` is empty, and turns oneDNN's refusals into statuses.
  Status Prepare(const Planner& planner, const Cpu& cpu, const Tensor& output,
                 const std::function<Status()>& build);
  Status Run(const Cpu& cpu, std::initializer_list<const void*> operands);

  // The rest is for `build`.

  // Takes the arguments of oneDNN 3's primitive descriptors, between engine and attributes.
  template <class Primitive, class... Parameters>
  typename Primitive::primitive_desc Describe(const dnnl::primitive_attr& attributes,
                                              const Parameters&... parameters) const {
#if DNNL_VERSION_MAJOR < 3
    return {typename Primitive::desc(parameters...), attributes, engine_};
#else
    return typename Primitive::primitive_desc(engine_, parameters..., attributes);
#endif
  }
  // The same where y is laid out as x, which oneDNN 2 is told only once.
  template <class Primitive, class... Before>
  auto DescribeLikeInput(const Desc& x, const std::tuple<Before...>& before, auto... after) const {
    const auto describe = [&](const Before&... first) {
#if DNNL_VERSION_MAJOR < 3
      return Describe<Primitive>({}, first..., x, after...);
#else
      return Describe<Primitive>({}, first..., x, x, after...);
#endif
    };
    return std::apply(describe, before);
  }

  // Adds the main step. It takes `x` and `y`, laid out as given, to and from the primitive's
  // layout.
  Status Add(const dnnl::primitive_desc& primitive, const dnnl::memory& x, const dnnl::memory& y,
             Arguments others = {});
  // Stands for the operand of each Run.
  dnnl::memory Bind(const Tensor& tensor, const Desc& desc);
  // A copy of a constant, in another layout or type.
  dnnl::memory Pack(void* data, const Desc& from, const Desc& to);

 private:
  bool Supports(dnnl::memory::data_type type) const;
  dnnl::memory Scratch(const Desc& desc) const;
  void AddReorder(const dnnl::memory& from, const dnnl::memory& to);

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  const Planner* planner_ = nullptr;  // While `build` runs.
  std::string implementation_;
  std::vector<std::pair<size_t, dnnl::memory>> bound_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

}  // namespace assay::onednn

#endif  // ASSAY_KERNELS_ONEDNN_PROGRAM_H_
