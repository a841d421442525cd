// Whatever the fast reader takes for a result file, Protobuf's own parser reads alike.
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <cstdlib>
#include <string>

#include "runner/base/files/json_reader.h"
#include "runner/proto/result.pb.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace util = google::protobuf::util;
  const std::string json(data, data + size);
  assay::proto::Results fast;
  if (!assay::ReadPlainJson(json, fast)) return 0;
  assay::proto::Results usual;
  if (!util::JsonStringToMessage(json, &usual).ok()) std::abort();
  util::DefaultFieldComparator values;
  values.set_treat_nan_as_equal(true);
  util::MessageDifferencer differencer;
  differencer.set_field_comparator(&values);
  if (!differencer.Compare(fast, usual)) std::abort();
  return 0;
}
