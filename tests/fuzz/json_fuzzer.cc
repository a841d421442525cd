// Any bytes, as a result file, are either read or refused with a printable message that starts with
// the file's name. What is read can be written, and then reads back the same.
#include <cstdlib>
#include <string>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/results/result_file.h"

namespace {

// Protobuf writes a negative zero as -0, and reads that as the integer 0.
std::string WithUnsignedZeros(std::string json) {
  for (const std::string end : {",", "]", "}"})
    json = assay::ReplaceAll(json, "-0" + end, "0" + end);
  return json;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::proto::Results results;
  try {
    results = assay::ParseResults(std::string(data, data + size), "f");
  } catch (const assay::InputError& error) {
    const std::string message = error.what();
    if (!message.starts_with("f:") || assay::Printable(message) != message) std::abort();
    return 0;
  }
  const std::string written = assay::ResultsJson(results);
  const std::string again = assay::ResultsJson(assay::ParseResults(written, "f"));
  if (WithUnsignedZeros(again) != WithUnsignedZeros(written)) std::abort();
  return 0;
}
