#include "runner/results/import/any_results.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/results/import/readers.h"
#include "runner/results/result_file.h"

namespace assay {
namespace {

proto::Results ReadOtherJson(const Json& file) {
  if (file["benchmarks"].is_array()) {
    if (!file["machine_info"].null()) return ReadPytestBenchmark(file);
    if (!file["devices"].null() || !file["meta"].null()) return ReadNvbench(file);
    return ReadGoogleBenchmark(file);
  }
  throw InputError(
      "expected JSON from assay, Google Benchmark, nvbench or pytest-benchmark, found neither "
      "`schema_version` nor a list of `benchmarks`");
}

proto::Results Read(const std::string& text, const std::string& name, const TableHints& hints) {
  const std::string_view trimmed = Trim(text);
  const bool json =
      trimmed.starts_with('{') || (trimmed.starts_with('[') && trimmed.ends_with(']'));
  const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
  if (json && has("\"schema_version\"") && (has("\"results\"") || !has("\"benchmarks\""))) {
    return ParseResults(text, name);
  }
  // A result file with text before it, as in a captured log, is reported as damaged.
  if (!json && has("\"schema_version\":")) return ParseResults(text, name);
  const std::optional<Json> file = json ? std::optional(Json::Parse(text, name)) : std::nullopt;
  try {
    if (text.starts_with("version https://git-lfs")) {
      throw InputError("expected results, found a Git LFS pointer; run `git lfs pull`");
    }
    proto::Results results = file ? ReadOtherJson(*file) : ReadTable(text, hints);
    results.set_schema_version(kResultsVersion);
    results.set_planned(results.results_size());
    return results;
  } catch (const InputError& error) {
    const std::string_view why = error.what();
    throw InputError(
        fmt::format("{}:{}", name,
                    Printable(why.starts_with("line ") ? std::string(why.substr(5, 600))
                                                       : " " + std::string(why.substr(0, 600)))));
  }
}

}  // namespace

proto::Results ReadAnyResults(const std::filesystem::path& file, const TableHints& hints) {
  proto::Results results = Read(ReadText(file, kMaxResultsBytes).utf8, Shown(file), hints);
  if (results.results().empty() && !results.has_shard() && !results.incomplete()) {
    throw InputError(fmt::format("{}: expected results, found none", Shown(file)));
  }
  return results;
}

}  // namespace assay
