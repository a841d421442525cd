#include "runner/report/json.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include <stdexcept>

namespace assay {
namespace {

std::string Json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok())
    throw std::runtime_error("cannot write the results as JSON: " + status.ToString());
  return json;
}

}  // namespace

std::string ResultsJson(const proto::Results& results) {
  std::string json = Json(results);
  // Quotes inside strings are escaped, so this can only be the start of a result.
  constexpr std::string_view kStart = "{\"id\":";
  std::string lines;
  size_t done = 0;
  for (size_t at = 0; (at = json.find(kStart, done + 1)) != std::string::npos; done = at) {
    lines.append(json, done, at - done).push_back('\n');
  }
  return lines.append(json, done) + "\n";
}

}  // namespace assay
