// An op's standard cases. A case's name is made from its content, as in `33x768-offset`.
#ifndef ASSAY_CASES_H_
#define ASSAY_CASES_H_

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "assay/abi.h"
#include "assay/internal/attributes.h"
#include "assay/view.h"

namespace assay {

class Case {
 public:
  Case(Shape dims, internal::AttributeList attributes)
      : dims_(std::move(dims)), attributes_(std::move(attributes)) {}

  // How inputs are filled; docs/accuracy.md lists the recipes. It acts on `operand`, by default
  // the first floating-point input.
  Case& Recipe(std::string recipe, std::string operand = "") {
    recipe_ = std::move(recipe);
    recipe_operand_ = std::move(operand);
    return *this;
  }
  // Includes an optional operand.
  Case& With(std::string operand) {
    optional_.push_back(std::move(operand));
    return *this;
  }
  // Gives one input another shape than InputShapes does, and includes it if it is optional.
  Case& Reshape(std::string operand, Shape shape) {
    reshaped_.emplace_back(std::move(operand), std::move(shape));
    return *this;
  }
  // A real layer's shape: --performance times it.
  Case& Timed() { return Flag(kAssayTimed); }
  // The runner repeats it with other thread counts, in each layout that a kernel claims, and after
  // a call on each other probe. Mark two or three small cases that few kernels would decline.
  Case& Probe() { return Flag(kAssayProbe); }
  // Dropped, where it would be an error, if the op rejects its shape.
  Case& IfValid() { return Flag(kAssayIfValid); }
  // It needs gigabytes, and runs only under --huge.
  Case& OnRequest() { return Flag(kAssayOnRequest); }
  // It is large. The built-in kernels, which are many, get it only under --explore or --huge.
  Case& Costly() { return Flag(kAssayCostly); }
  // It is sized to fill a GPU, and kernels for other devices do not get it.
  Case& GpuOnly() { return Flag(kAssayGpuOnly); }
  // The case set that brought it. Projects pinned to an earlier one do not run it.
  Case& Since(int case_set) {
    since_ = case_set;
    return *this;
  }

  void Send(const AssayOpCall& call) const {
    const std::vector<AssayAttribute> attributes = attributes_.ToAbi();
    std::vector<const char*> optional;
    std::vector<const char*> reshaped;
    std::vector<AssayShape> shapes;
    optional.reserve(optional_.size());
    for (const std::string& name : optional_) optional.push_back(name.c_str());
    for (const auto& [name, shape] : reshaped_) {
      reshaped.push_back(name.c_str());
      shapes.push_back({shape.data(), static_cast<int32_t>(shape.size())});
    }
    const AssayCase item = {sizeof item,
                            {dims_.data(), static_cast<int32_t>(dims_.size())},
                            {attributes.data(), attributes.size()},
                            recipe_.c_str(),
                            recipe_operand_.c_str(),
                            optional.data(),
                            optional.size(),
                            reshaped.data(),
                            shapes.data(),
                            shapes.size(),
                            flags_,
                            since_};
    call.add_case(call.host, &item);
  }

 private:
  Case& Flag(uint32_t flag) {
    flags_ |= flag;
    return *this;
  }

  Shape dims_;
  internal::AttributeList attributes_;
  std::string recipe_;
  std::string recipe_operand_;
  std::vector<std::string> optional_;
  std::vector<std::pair<std::string, Shape>> reshaped_;
  uint32_t flags_ = 0;
  int32_t since_ = 1;
};

class CaseList {
 public:
  // `dims` are as for --shape, and `op` holds the attributes. Equal cases count once.
  template <class Op>
  Case& Add(Shape dims, const Op& op) {
    return cases_.emplace_back(std::move(dims), internal::ListAttributes(op)).Since(since_);
  }
  Case& Add(Shape dims) {
    return cases_.emplace_back(std::move(dims), internal::AttributeList()).Since(since_);
  }
  // As Case::Since, for all that are added from now on.
  void Since(int case_set) { since_ = case_set; }

  const std::deque<Case>& cases() const { return cases_; }

 private:
  std::deque<Case> cases_;
  int since_ = 1;
};

}  // namespace assay

#endif  // ASSAY_CASES_H_
