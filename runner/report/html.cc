#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "runner/report/escape.h"
#include "runner/report/formats.h"
#include "runner/report/page.inc"
#include "runner/report/tables.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

// A map takes up to 2 kB, and a broken build can fail every test.
constexpr size_t kMostMapBytes = size_t{4} << 20U;
constexpr int kMostSamples = 200;

std::string Number(double value) {
  if (std::isfinite(value)) return fmt::format("{:.6g}", value);
  return std::isnan(value) ? "\"NaN\"" : (value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

std::string List(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

// A JSON object that leaves out what is empty.
class Object {
 public:
  Object& Raw(const char* key, const std::string& json) {
    if (json != "[]" && json != "{}") text_ += fmt::format(",\"{}\":{}", key, json);
    return *this;
  }
  Object& Text(const char* key, std::string_view text, size_t most = 4000) {
    return text.empty() ? *this : Raw(key, ScriptString(Lines(text, most)));
  }
  Object& Figure(const char* key, double value) {
    return value == 0 ? *this : Raw(key, Number(value));
  }
  template <class Strings>
  Object& Texts(const char* key, const Strings& texts) {
    std::vector<std::string> items;
    items.reserve(texts.size());
    for (const std::string& text : texts) items.push_back(ScriptString(Lines(text, 4000)));
    return Raw(key, List(items));
  }
  std::string Json() const { return "{" + text_.substr(text_.empty() ? 0 : 1) + "}"; }

 private:
  std::string text_;
};

// In thousandths of `unit`, which is shorter.
std::string Thousandths(const google::protobuf::RepeatedField<double>& values, double unit) {
  std::vector<std::string> items;
  const int64_t kept = std::min(values.size(), kMostSamples);
  for (int64_t i = 0; i < kept; ++i) {
    const double value = 1000 * values[static_cast<int>(i * values.size() / kept)] / unit;
    if (std::isfinite(value)) items.push_back(fmt::format("{:.0f}", value));
  }
  return List(items);
}

std::string OutputJson(const proto::OutputAccuracy& output, size_t& map_bytes) {
  Object json;
  json.Text("name", output.name()).Figure("error", output.error()).Figure("wrong", output.wrong());
  if (!output.has_error_map()) return json.Json();
  const proto::ErrorMap& map = output.error_map();
  json.Raw("rows", fmt::format("{}", std::llround(map.rows())));
  json.Raw("columns", fmt::format("{}", std::llround(map.columns())));
  if (map_bytes < kMostMapBytes) json.Texts("map", map.lines());
  map_bytes += map.ByteSizeLong();
  return json.Json();
}

std::string HistoryJson(const proto::Result& result) {
  std::vector<std::string> points;
  for (const proto::Result::Point& point : result.history()) {
    Object json;
    json.Text("run", point.label(), 200).Text("started", point.started(), 40);
    json.Text("verdict", point.outcome(), 40).Figure("ns", point.median_ns());
    if (point.has_error()) json.Raw("error", Number(point.error()));
    points.push_back(json.Json());
  }
  return List(points);
}

// What both sides of a pair have.
Object Side(const proto::Result& result) {
  const proto::Timing& timing = result.timing();
  Object json;
  json.Text("verdict", proto::Verdict_Name(result.verdict()));
  if (result.cause() != proto::NONE) json.Text("cause", proto::Cause_Name(result.cause()));
  json.Text("config", result.config()).Figure("ns", timing.median_ns());
  json.Raw("samples", Thousandths(timing.samples_ns(), timing.median_ns()));
  std::vector<std::string> counters;
  for (const auto& [name, value] :
       std::map<std::string, double>(result.counters().begin(), result.counters().end())) {
    counters.push_back(List({ScriptString(name), ScriptString(fmt::format("{}", value))}));
  }
  json.Raw("counters", List(counters));
  return json;
}

void AddRun(const proto::Result& result, size_t& map_bytes, Object& json) {
  const proto::Timing& timing = result.timing();
  json.Figure("fails", result.fails_run() ? 1 : 0).Text("message", result.message());
  if (result.verdict() != proto::SKIP && result.repro().size() < 4000) {
    json.Text("repro", OneLine(result.repro(), 20000), 20000);
  }
  json.Text("output", result.output()).Texts("notes", result.notes());
  json.Texts("costs", CostRemarks(timing));
  json.Figure("prepareNs", timing.prepare_ns()).Figure("firstNs", timing.first_call_ns());
  json.Figure("peakBytes", timing.peak_memory_bytes());
  json.Raw("history", HistoryJson(result));
  json.Text("model", DescribeModel(result), 20000);
  json.Texts("traits", result.loose_traits()).Texts("entries", result.entries());
  json.Figure("ratio", timing.ratio()).Figure("low", timing.ratio_low());
  json.Figure("high", timing.ratio_high())
      .Figure("threshold", timing.against().threshold_percent());
  json.Figure("againstNs", timing.against().median_ns());
  if (timing.against().method() == proto::Against::RELATIVE) {
    json.Text("against", timing.against().label());
  }
  json.Raw("pairs", Thousandths(timing.against().pair_ratios(), 1));
  json.Figure("speedup", timing.speedup()).Text("over", timing.speedup_over());
  json.Figure("speedupLow", timing.speedup_low()).Figure("speedupHigh", timing.speedup_high());
  json.Figure("flops", timing.flops()).Figure("bytes", timing.bytes());
  json.Figure("threads", timing.threads()).Text("cache", timing.cache());
  std::vector<std::string> outputs;
  for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
    outputs.push_back(OutputJson(output, map_bytes));
  }
  json.Raw("outputs", List(outputs));
}

std::string TestsJson(const Comparison& comparison) {
  std::unordered_map<const proto::Result*, std::vector<std::string>> changes;
  for (const TestChange& item : comparison.changes) {
    changes[&item.test()].push_back(Object()
                                        .Raw("kind", std::to_string(static_cast<int>(item.change)))
                                        .Text("subject", item.subject)
                                        .Text("before", item.before, 200)
                                        .Text("after", item.after, 200)
                                        .Json());
  }
  const HardwareNames places(comparison);
  size_t map_bytes = 0;
  std::string tests;
  for (const TestPair& pair : comparison.pairs) {
    const proto::Result& test = pair.now != nullptr ? *pair.now : *pair.old;
    if (pair.now == nullptr && !changes.contains(&test)) continue;
    Object json = pair.now != nullptr ? Side(test) : Object();
    const std::string shape = test.dtype() + (test.dtype().empty() ? "" : " ") + test.case_name();
    const std::string& place = places.On(pair);
    json.Text("id", test.id()).Text("op", test.op()).Text("shape", shape);
    json.Text("kernel", test.kernel().empty() ? test.id() : test.kernel());
    json.Text("place", place.empty() ? place : place.substr(std::string_view(" on ").size()));
    if (pair.now != nullptr) AddRun(test, map_bytes, json);
    if (pair.old != nullptr) json.Raw("old", Side(*pair.old).Json());
    if (pair.old != nullptr && pair.now != nullptr)
      json.Texts("differs", Differences(*pair.old, test));
    if (const auto found = changes.find(&test); found != changes.end()) {
      json.Raw("changes", List(found->second));
    }
    tests += (tests.empty() ? "\n" : ",\n") + json.Json();
  }
  return "[" + tests + "\n]";
}

std::string DataJson(const Comparison& comparison, const Headline& headline) {
  const proto::Results& results = comparison.results;
  std::vector<std::string> kinds;
  kinds.reserve(kChanges);
  for (int i = 0; i < kChanges; ++i) {
    kinds.push_back(ChangeName(static_cast<Change>(i), results.has_baseline()));
  }
  std::set<std::string> hardware;
  for (const proto::Environment& environment : results.environments()) {
    hardware.insert(HardwareText(environment));
  }
  hardware.erase("");
  return Object()
      .Text("verdict", headline.verdict)
      .Text("counts", headline.counts)
      .Text("fingerprint", comparison.Fingerprint())
      .Figure("compared", results.has_baseline() ? 1 : 0)
      .Text("baseline", results.baseline().label())
      .Text("started", results.started())
      .Texts("kinds", kinds)
      .Texts("hardware", hardware)
      .Texts("differs", comparison.Surroundings())
      .Texts("gaps", DescribeGaps(results))
      .Texts("notes", results.notes())
      .Raw("tests", TestsJson(comparison))
      .Json();
}

}  // namespace

std::string HtmlReport(const Comparison& comparison) {
  const Headline headline = HeadlineOf(comparison);
  // The page's own markup has a mark for each of these, in this order.
  std::string_view rest = kPageHtml;
  std::string page;
  using Part = std::pair<std::string_view, std::string>;
  for (const auto& [mark, text] : {Part{"{{headline}}", XmlText(headline.Text())},
                                   {"{{style}}", kPageStyle},
                                   {"{{headline}}", XmlText(headline.Text())},
                                   {"{{data}}", DataJson(comparison, headline)},
                                   {"{{script}}", kPageScript}}) {
    const size_t at = rest.find(mark);
    page.append(rest.substr(0, at)).append(text);
    rest.remove_prefix(at + mark.size());
  }
  return page.append(rest);
}

}  // namespace assay
