#include <fmt/core.h>

#include <ctime>
#include <map>

#include "runner/report/escape.h"
#include "runner/report/failures.h"
#include "runner/report/formats.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

struct Suite {
  std::string cases;
  int tests = 0;
  int failures = 0;
  int skipped = 0;
  std::string host;
};

std::string Attribute(std::string_view text) { return XmlText(OneLine(text, 1000)); }

// The schema asks for a time without its zone, and for one even when none is known.
std::string Timestamp(const std::string& started) {
  std::tm parts = {};
  if (strptime(started.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr || parts.tm_year < 70) {
    return "1970-01-01T00:00:00";
  }
  timegm(&parts);
  std::string text(20, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts));
  return text;
}

// JUnit has no word for a failure that is excused or a time that is undecided, and neither passed.
std::string OutcomeElement(const proto::Result& result, Suite& suite) {
  const std::string verdict = proto::Verdict_Name(result.verdict());
  if (result.fails_run()) {
    ++suite.failures;
    return fmt::format(R"(<failure type="{}" message="{}">{}</failure>)",
                       result.cause() == proto::NONE ? verdict : proto::Cause_Name(result.cause()),
                       Attribute(verdict + ": " + result.message()),
                       XmlText(DescribeResult(result, Style())));
  }
  if (!result.failed_before() &&
      (result.verdict() == proto::PASS || result.verdict() == proto::FLAKY)) {
    return "";
  }
  ++suite.skipped;
  return fmt::format(R"(<skipped message="{}"/>)",
                     Attribute((result.failed_before() ? "already failing before" : verdict) +
                               ": " + result.message()));
}

void AddCase(const std::string& suite_name, const std::string& name, const std::string& outcome,
             Suite& suite) {
  ++suite.tests;
  suite.cases +=
      fmt::format(R"(    <testcase classname="{}" name="{}" time="0"{})", suite_name,
                  Attribute(name), outcome.empty() ? "/>\n" : ">" + outcome + "</testcase>\n");
}

}  // namespace

std::string JunitReport(const Comparison& comparison) {
  const proto::Results& results = comparison.results;
  const HardwareNames places(comparison);
  std::map<std::string, Suite> suites;
  for (const TestPair& pair : comparison.pairs) {
    if (pair.now == nullptr) continue;
    const proto::Result& result = *pair.now;
    const std::string name =
        Attribute((result.op().empty() ? "assay" : result.op()) + "." + result.kernel());
    Suite& suite = suites[name];
    suite.host = comparison.EnvironmentOf(pair).host();
    AddCase(name, places.Name(pair), OutcomeElement(result, suite), suite);
  }
  // These fail the run though no test does.
  const Headline headline = HeadlineOf(comparison);
  if (results.incomplete() || headline.verdict == "NOTHING RAN") {
    Suite& suite = suites["assay"];
    ++suite.failures;
    AddCase("assay", "the whole run",
            fmt::format(R"(<failure type="{}" message="{}"/>)", headline.verdict, headline.Text()),
            suite);
  }

  for (const proto::Gap& gap : results.gaps()) {
    Suite& suite = suites["assay"];
    ++(gap.fails_run() ? suite.failures : suite.skipped);
    const std::string message = Attribute(gap.message());
    AddCase("assay", "unchecked: " + gap.message(),
            gap.fails_run() ? fmt::format(R"(<failure type="{}" message="{}"/>)",
                                          proto::Gap::Kind_Name(gap.kind()), message)
                            : fmt::format(R"(<skipped message="{}"/>)", message),
            suite);
  }

  const std::string fingerprint = comparison.Fingerprint();
  const std::string timestamp = Timestamp(results.started());
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  int id = 0;
  for (const auto& [name, suite] : suites) {
    const bool named = suite.host.find_first_not_of(" \t") != std::string::npos;
    xml += fmt::format(
        R"(  <testsuite name="{}" package="assay" id="{}" timestamp="{}" hostname="{}" tests="{}")"
        R"( failures="{}" errors="0" skipped="{}" time="0">
    <properties><property name="fingerprint" value="{}"/></properties>
{}    <system-out/>
    <system-err/>
  </testsuite>
)",
        name, id++, timestamp, named ? Attribute(suite.host) : "localhost", suite.tests,
        suite.failures, suite.skipped, fingerprint, suite.cases);
  }
  return xml + "</testsuites>\n";
}

}  // namespace assay
