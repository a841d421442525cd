// The space of an op's cases, from which the runner generates them. docs/cases.md says how.
//
//   static void CaseSpace(assay::Space& space) {
//     space.AddSize("N", {2, 1}).Most(64).Batch();
//     space.AddSize("G", {1, 4}).Most(8);
//     space.AddSize("C", {16, 3}).Times("G");
//     space.AddOptions({"groups={G}"});
//     space.AddOptions({"", "bias", "bias=1x{C}"});
//     space.AddRecipes({"offset", "bias=large"});
//   }
//
// Any other constraint is the op's own to check: a case whose shapes it rejects is not used.
#ifndef ASSAY_SPACE_H_
#define ASSAY_SPACE_H_

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "assay/abi.h"
#include "assay/view.h"

namespace assay {

// A number that varies from case to case: a dimension of kShape, or one that options use.
class Size {
 public:
  Size(std::string name, Shape usual) : name_(std::move(name)), usual_(std::move(usual)) {}

  Size& Least(int64_t least) { return Set(least_, least); }
  // The largest value that is combined with all else. By default 1,024.
  Size& Most(int64_t most) { return Set(most_, most); }
  // The largest value that it takes while the other sizes are small. By default there is no limit.
  Size& Longest(int64_t longest) { return Set(longest_, longest); }
  Size& MultipleOf(int64_t step) { return Set(step_, step); }
  // It is multiplied by an earlier size, as the query heads are by the key heads.
  Size& Times(std::string other) { return Set(times_, std::move(other)); }
  // It often equals an earlier size, as an image's width does its height.
  Size& Like(std::string other) { return Set(like_, std::move(other)); }
  // It is the length of a sum, in which this recipe shows a lost term however long it is.
  Size& WhenLong(std::string recipe) { return Set(long_recipe_, std::move(recipe)); }
  // Past 2^23 it takes under a second to check, so that case does not wait for --huge.
  Size& Cheap() { return Set(cheap_, true); }
  // Its rows do not depend on each other, so a batch-invariant kernel is tested along it.
  Size& Batch() { return Set(batch_, true); }
  // With the options `when`, a row of this batch depends only on `other` up to its own place, as a
  // causal query does on the keys.
  Size& Prefix(std::string other, std::string when) {
    return Set(prefix_, std::move(other)).Set(prefix_when_, std::move(when));
  }

  void Send(const AssayOpCall& call) const {
    const AssaySize size = {sizeof size,
                            name_.c_str(),
                            {usual_.data(), static_cast<int32_t>(usual_.size())},
                            least_,
                            most_,
                            longest_,
                            step_,
                            times_.c_str(),
                            like_.c_str(),
                            long_recipe_.c_str(),
                            cheap_,
                            batch_,
                            prefix_.c_str(),
                            prefix_when_.c_str()};
    call.add_size(call.host, &size);
  }

 private:
  template <class T>
  Size& Set(T& field, T value) {
    field = std::move(value);
    return *this;
  }

  std::string name_;
  Shape usual_;
  int64_t least_ = 0;
  int64_t most_ = 0;
  int64_t longest_ = 0;
  int64_t step_ = 0;
  std::string times_;
  std::string like_;
  std::string long_recipe_;
  bool cheap_ = false;
  bool batch_ = false;
  std::string prefix_;
  std::string prefix_when_;
};

class Space {
 public:
  using Texts = std::vector<std::string>;

  // `usual` holds values of real models, which are drawn more often. The first is the plainest.
  Size& AddSize(std::string name, Shape usual) {
    return sizes_.emplace_back(std::move(name), std::move(usual));
  }
  // Each case has one of these, the first most often. They are attributes and optional operands as
  // --shape takes them, with sizes in braces.
  void AddOptions(Texts options) { choices_.emplace_back(kAssayOptions, std::move(options)); }
  // Each case has one of these, or plain values.
  void AddRecipes(Texts recipes) { choices_.emplace_back(kAssayRecipes, std::move(recipes)); }
  // Sizes and options at which kernels take a path of their own, such as "L=1" or
  // "R=3,S=3|5,strides=1x1|strides=2x2", where a bar separates alternatives. Options replace the
  // list that sets the same attribute. The other features are combined again within each mode.
  void AddModes(Texts modes) { choices_.emplace_back(kAssayModes, std::move(modes)); }
  // Other forms than kShape that the shape may take, such as "BxROWSxWIDTH".
  void AddShapes(Texts shapes) { choices_.emplace_back(kAssayShapes, std::move(shapes)); }

  void Send(const AssayOpCall& call) const {
    for (const Size& size : sizes_) size.Send(call);
    for (const auto& [kind, texts] : choices_) {
      std::vector<const char*> pointers;
      pointers.reserve(texts.size());
      for (const std::string& text : texts) pointers.push_back(text.c_str());
      call.add_choice(call.host, kind, pointers.data(), pointers.size());
    }
  }

 private:
  std::deque<Size> sizes_;
  std::vector<std::pair<int32_t, Texts>> choices_;
};

}  // namespace assay

#endif  // ASSAY_SPACE_H_
