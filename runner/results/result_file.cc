#include "runner/results/result_file.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/field_mask_util.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <utf8.h>

#include <charconv>
#include <memory>
#include <optional>
#include <stdexcept>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/results/upgrade.h"

namespace assay {
namespace {

// Returns Protobuf's error, if there is one.
std::optional<std::string> ParseJson(const std::string& json, proto::Results& results) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &results, options);
  if (status.ok()) return {};
  return std::string(status.message());
}

// Finds the version of a file that does not parse, since it may be cut short or of a newer format.
unsigned GuessVersion(std::string_view json) {
  const size_t digit = json.find_first_of("0123456789", json.find("\"schema_version\""));
  unsigned version = 0;
  if (digit != std::string_view::npos) std::from_chars(&json[digit], json.end(), version);
  return version;
}

// Returns what breaks the promises of ReadResults, or nothing.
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

namespace pb = google::protobuf;

// Protobuf's converter needs many times the size of its output in memory, and has a start-up cost
// for each call, so results are converted this many at a time.
constexpr int kResultsPerBatch = 100;
constexpr std::string_view kResultsKey = R"("results":[)";

// Protobuf refuses strings that are not UTF-8, and an odd file name must not cost a run its
// results.
void RepairStrings(pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool text = field->type() == pb::FieldDescriptor::TYPE_STRING;
    if (!text && field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      if (text) {
        reflection.SetString(&message, field,
                             utf8::replace_invalid(reflection.GetString(message, field)));
      } else {
        RepairStrings(*reflection.MutableMessage(&message, field));
      }
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      if (text) {
        reflection.SetRepeatedString(
            &message, field, i,
            utf8::replace_invalid(reflection.GetRepeatedString(message, field, i)));
      } else {
        RepairStrings(*reflection.MutableRepeatedMessage(&message, field, i));
      }
    }
  }
}

// Converts by way of the binary format, because only that can be asked to sort the keys of maps.
std::string ToJson(proto::Results results) {
  RepairStrings(results);
  std::string binary;
  {
    pb::io::StringOutputStream stream(&binary);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!results.SerializeToCodedStream(&coded)) throw std::runtime_error("results are too large");
  }
  pb::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  const std::unique_ptr<pb::util::TypeResolver> types(pb::util::NewTypeResolverForDescriptorPool(
      "type.googleapis.com", pb::DescriptorPool::generated_pool()));
  std::string json;
  const auto status = pb::util::BinaryToJsonString(
      types.get(), "type.googleapis.com/assay.proto.Results", binary, &json, options);
  if (!status.ok()) throw std::runtime_error("cannot write results as JSON: " + status.ToString());
  return json;
}

// A copy of a run and its baseline, each with an empty list of results.
proto::Results WithoutResults(const proto::Results& run) {
  pb::FieldMask kept = pb::util::FieldMaskUtil::GetFieldMaskForAllFields<proto::Results>();
  auto& paths = *kept.mutable_paths();
  paths.erase(
      std::remove_if(paths.begin(), paths.end(),
                     [](const auto& path) { return path == "results" || path == "baseline"; }),
      paths.end());
  proto::Results copy;
  pb::util::FieldMaskUtil::MergeMessageTo(run, kept, {}, &copy);
  if (run.has_baseline()) *copy.mutable_baseline() = WithoutResults(run.baseline());
  return copy;
}

// Writes the inside of a run's list of results, and starts a line for each.
void WriteResultLines(const proto::Results& run, const Sink& sink) {
  for (int first = 0; first < run.results_size(); first += kResultsPerBatch) {
    proto::Results batch;
    for (int i = first; i < std::min(first + kResultsPerBatch, run.results_size()); ++i) {
      *batch.add_results() = run.results(i);
    }
    const std::string json = ToJson(std::move(batch));
    // Quotes inside strings are escaped, so these searches can find only keys. No object in a list
    // but a result starts with `id`, and the list of results is the last that has any object.
    const size_t begin = json.find(kResultsKey) + kResultsKey.size();
    const size_t end = json.rfind("}]") + 1;
    sink((first == 0 ? "\n" : ",\n") +
         ReplaceAll(json.substr(begin, end - begin), R"(,{"id":)", ",\n{\"id\":"));
  }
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

void WriteResultsJson(const proto::Results& results, const Sink& sink) {
  const std::string frame = ToJson(WithoutResults(results)) + "\n";
  std::string_view rest = frame;
  for (const proto::Results* run = &results;; run = &run->baseline()) {
    const size_t list = rest.find(kResultsKey) + kResultsKey.size();
    sink(rest.substr(0, list));
    rest.remove_prefix(list);
    WriteResultLines(*run, sink);
    if (!run->has_baseline()) break;
  }
  sink(rest);
}

std::string ResultsJson(const proto::Results& results) {
  std::string json;
  WriteResultsJson(results, [&](std::string_view piece) { json += piece; });
  return json;
}

}  // namespace assay
