// Converts between the plugin boundary's C structs and the runner's messages.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_ABI_MESSAGES_H_
#define ASSAY_RUNNER_WORKER_KERNEL_ABI_MESSAGES_H_

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "assay/abi.h"
#include "runner/proto/catalogue.pb.h"

namespace assay {

using Attributes = google::protobuf::RepeatedPtrField<proto::Attribute>;

// Copies a struct that carries its size. What its writer did not know of becomes zero.
template <class T>
T CopySized(const T* from) {
  T copy = {};
  std::memcpy(&copy, from, std::min(sizeof copy, from->struct_size));
  return copy;
}

// Null gives an empty string.
std::string FromAbi(const char* text);
Attributes FromAbi(AssayAttributes attributes);
// These two throw InputError.
proto::Operand FromAbi(const AssayOperand& operand);
proto::Traits FromAbi(const AssayTraits* abi);

// The results borrow from the arguments.
std::vector<AssayAttribute> ToAbi(const Attributes& attributes);
AssayShape ToAbi(const proto::Tensor& tensor);
AssayText TextInto(std::string& text);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_ABI_MESSAGES_H_
