// Moves an op struct's attributes to and from named, typed values.
#ifndef ASSAY_INTERNAL_ATTRIBUTES_H_
#define ASSAY_INTERNAL_ATTRIBUTES_H_

#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "assay/abi.h"
#include "assay/status.h"

namespace assay::internal {

template <class T>
constexpr int32_t AttributeType() {
  if (std::is_same_v<T, bool>) return kAssayBool;
  if (std::is_integral_v<T>) return kAssayInteger;
  if (std::is_floating_point_v<T>) return kAssayReal;
  return std::is_same_v<T, std::string> ? kAssayString : kAssayIntegers;
}

// Collects copies of the attributes that it visits.
class AttributeList {
 public:
  template <class T>
  void operator()(const char* name, const T& value) {
    Item item{name, AttributeType<T>()};
    if constexpr (std::is_integral_v<T>) {
      item.integer = value;
    } else if constexpr (std::is_floating_point_v<T>) {
      item.real = value;
    } else if constexpr (std::is_same_v<T, std::string>) {
      item.string = value;
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      item.integers = value;
    } else {
      static_assert(std::is_same_v<T, std::vector<int64_t>>,
                    "assay: an attribute must be a bool, an integer, a float, a double, a "
                    "std::string or a std::vector<int64_t>");
    }
    items_.push_back(item);
  }

  // The result borrows from this list.
  std::vector<AssayAttribute> ToAbi() const {
    std::vector<AssayAttribute> abi;
    abi.reserve(items_.size());
    for (const Item& item : items_) {
      abi.push_back({item.name, item.type, 0, item.integer, item.real, item.integers.data(),
                     item.integers.size(), item.string.c_str()});
    }
    return abi;
  }

 private:
  struct Item {
    const char* name;
    int32_t type;
    int64_t integer = 0;
    double real = 0;
    std::vector<int64_t> integers = {};
    std::string string = {};
  };
  std::vector<Item> items_;
};

// Stores one attribute in the field of the same name and type.
struct AttributeSetter {
  template <class T>
  void operator()(const char* name, T& field) {
    if (std::strcmp(name, from.name) != 0 || from.type != AttributeType<T>()) return;
    found = true;
    if constexpr (std::is_integral_v<T>) {
      field = static_cast<T>(from.integer);
    } else if constexpr (std::is_floating_point_v<T>) {
      field = static_cast<T>(from.real);
    } else if constexpr (std::is_same_v<T, std::string>) {
      field = from.string;
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      field.assign(from.integers, from.integers + from.count);
    }
  }

  const AssayAttribute& from;
  bool found = false;
};

template <class Op, class Visit>
auto VisitAttributes(Op& op, Visit& visit, int /*preferred*/) -> decltype(op.Attributes(visit)) {
  return op.Attributes(visit);
}
template <class Op, class Visit>
void VisitAttributes(Op& /*op*/, Visit& /*visit*/, char /*fallback*/) {}

template <class Op>
AttributeList ListAttributes(Op op) {
  AttributeList list;
  VisitAttributes(op, list, 0);
  return list;
}

template <class Op>
Status ReadAttributes(AssayAttributes attributes, Op& op) {
  for (size_t i = 0; i < attributes.count; ++i) {
    AttributeSetter setter{attributes.items[i]};
    VisitAttributes(op, setter, 0);
    if (!setter.found && setter.from.is_default == 0) {
      return Unsupported(std::string("built before the attribute ") + setter.from.name +
                         " existed");
    }
  }
  return Ok();
}

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_ATTRIBUTES_H_
