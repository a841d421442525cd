#include "runner/results/result_reader.h"

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <charconv>
#include <optional>

#include "runner/base/error.h"
#include "runner/base/files/json_reader.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/results/upgrade.h"

namespace assay {
namespace {

// Returns what is wrong, if anything.
std::optional<std::string> ParseJson(const std::string& json, proto::Results& results) {
  if (ReadPlainJson(json, results)) return {};
  results = {};
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &results, options);
  if (status.ok()) return {};
  return std::string(status.message());
}

// For a file that does not parse.
unsigned GuessVersion(std::string_view json) {
  const size_t digit = json.find_first_of("0123456789", json.find("\"schema_version\""));
  unsigned version = 0;
  if (digit != std::string_view::npos) std::from_chars(&json[digit], json.end(), version);
  return version;
}

// Empty for sound results.
std::string FindDamage(const proto::Results& results) {
  for (const proto::Result& result : results.results()) {
    if (result.id().empty()) return "this result file is damaged: a result has no id";
    for (const std::string* name : {&result.id(), &result.op(), &result.kernel(), &result.dtype(),
                                    &result.case_name(), &result.device()}) {
      if (name->find('\n') == std::string::npos) continue;
      return fmt::format("this result file is damaged: a name that starts `{}` has several lines",
                         name->substr(0, std::min<size_t>(name->find('\n'), 200)));
    }
    if (result.environment() >= static_cast<unsigned>(results.environments_size())) {
      return fmt::format("{} ran in environment {}, but the file has {}", result.id(),
                         result.environment(), results.environments_size());
    }
  }
  return results.has_baseline() ? FindDamage(results.baseline()) : "";
}

}  // namespace

proto::Results ReadResults(const std::filesystem::path& file) {
  return ParseResults(ReadText(file, kMaxResultsBytes).utf8, Shown(file));
}

proto::Results ParseResults(const std::string& json, const std::string& name) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("{}: {}", name, Printable(why)));
  };
  proto::Results results;
  const std::optional<std::string> error = ParseJson(json, results);

  const unsigned version = error ? GuessVersion(json) : results.schema_version();
  if (version > kResultsVersion) {
    refuse(fmt::format(
        "this file has schema version {}, which is newer than the {} that this assay reads; "
        "upgrade assay",
        version, kResultsVersion));
  }
  if (version == 0) refuse("expected a result file, as --json writes, found no `schema_version`");
  if (error)
    refuse("this result file is damaged or cut short, so copy it again: " + error->substr(0, 200));
  if (const std::string damage = FindDamage(results); !damage.empty()) refuse(damage);
  RecoverFindings(results);
  return results;
}

}  // namespace assay
