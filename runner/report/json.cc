#include "runner/report/json.h"

#include "runner/base/files/json_writer.h"

namespace assay {

void WriteResultsJson(const proto::Results& results, const Sink& sink) {
  WriteJson(results, *proto::Result::descriptor(), sink);
  sink("\n");
}

std::string ResultsJson(const proto::Results& results) {
  std::string json;
  WriteResultsJson(results, [&](std::string_view piece) { json += piece; });
  return json;
}

}  // namespace assay
