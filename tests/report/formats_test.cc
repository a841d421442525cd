#include "runner/report/formats.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/report/escape.h"
#include "runner/report/wording.h"
#include "runner/results/import/csv.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"
#include "tests/verdict/runs.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string hostile =
    "=cmd() </script><img src=x> ]]> \"'& `` | \\| [link](http://x.test) @team #1 \x1b[2J\r "
    "\u202e\uffff;@SUM(1) ##[error] {{data}} </details>";

proto::Results Mixed() {
  proto::Result wrong = Made("relu/a/f32/8", proto::FAIL, proto::MISMATCH);
  wrong.mutable_findings(0)->set_message("y: 3 of 8 elements are wrong");
  wrong.set_repro("assay --accuracy -k relu/a/f32/8");
  const proto::Result known = Made("relu/b/f32/8", proto::FAIL, proto::CRASH);
  const proto::Result a = Made("gemm/a/f32/4x4x4");
  const proto::Result b = Made("gemm/b/f32/4x4x4");
  const proto::Result other = Made("gemm/a/f32/8x8x8");
  return Compared({Made("relu/a/f32/8"), known, a, b, other, Made("gone/a/f32/1")},
                  {wrong, known, Timed(a, 3), Timed(other, 2), Timed(b, 1.5)});
}

// Every field that a kernel, a plugin or a file supplies.
proto::Results Hostile() {
  const std::string lines = hostile + "\n::error::x\n```\n# title\n";
  proto::Result old = Made("a/b/c/d");
  for (std::string* name : {old.mutable_id(), old.mutable_op(), old.mutable_kernel(),
                            old.mutable_dtype(), old.mutable_case_name(), old.mutable_device()}) {
    *name = hostile;
  }
  proto::Result now = Timed(old, 2);
  old.set_config("before");
  now.set_verdict(proto::FAIL);
  now.set_fails_run(true);
  for (std::string* text :
       {now.mutable_message(), now.mutable_repro(), now.mutable_config(), now.mutable_output(),
        now.add_notes(), now.add_loose_traits(), now.add_entries()}) {
    *text = lines;
  }
  (*now.mutable_counters())[lines] = 1;
  proto::Results run = Compared({old}, {now});
  run.add_notes(lines);
  run.add_gaps()->set_message(lines);
  run.mutable_gaps(0)->set_fails_run(true);
  run.set_started(lines);
  run.mutable_baseline()->set_label(lines);
  run.mutable_environments(0)->set_model(lines);
  run.mutable_environments(0)->set_host(lines);
  (*run.mutable_environments(0)->mutable_versions())[lines] = lines;
  return run;
}

bool Installed(const std::string& program) { return Shell("command -v " + program).status == 0; }

Outcome Piped(const std::string& text, const std::string& command) {
  const TempFolder folder;
  return Shell(command + " <" + ShellQuote(folder.Write("input", text)));
}

TEST(Markdown, LeadsWithTheVerdictAndGroupsByShape) {
  const proto::Results run = Mixed();
  const Comparison comparison(run);
  const std::string text = MarkdownReport(comparison);
  EXPECT_THAT(text,
              StartsWith("## FAIL: 1 newly broken, 3 slower, 1 removed, 1 already failing before\n"
                         "<!-- assay-fingerprint: " +
                         comparison.Fingerprint() + " -->\n"));
  EXPECT_THAT(text,
              HasSubstr("| Shape | Kernel | Old | New | Ratio | Interval |\n"
                        "|---|---|--:|--:|--:|--:|\n"
                        "| `gemm f32 4x4x4` | `a` | 1.00 µs | 3.00 µs | 3.000× | 2.970 to 3.030 |\n"
                        "|  | `b` | 1.00 µs | 1.50 µs | 1.500× | 1.485 to 1.515 |\n"
                        "| `gemm f32 8x8x8` |"));
  EXPECT_THAT(text, HasSubstr("<details><summary>Already failing before: 1</summary>"));
  EXPECT_THAT(text, HasSubstr("$ assay --accuracy -k relu/a/f32/8"));
}

TEST(Markdown, StaysUnderTheLimitAndKeepsEveryKind) {
  std::vector<proto::Result> old;
  std::vector<proto::Result> now;
  for (int i = 0; i < 2000; ++i) {
    const std::string id = fmt::format("op{}/{}/f32/8", i, std::string(i % 300, '`'));
    old.push_back(Made(id));
    now.push_back(i % 3 == 0 ? Made(id, proto::FAIL, proto::CRASH)
                             : Timed(Made(id), i % 3 == 1 ? 2 : 0.5));
    now.back().set_message(std::string(i * 10, 'x'));
  }
  proto::Results run = Compared(old, now);
  for (int i = 0; i < 500; ++i) run.add_notes(std::string(1000, '`'));
  const std::string text = MarkdownReport(Comparison(run));
  EXPECT_LE(text.size(), kMaxMarkdownBytes);
  EXPECT_GT(text.size(), kMaxMarkdownBytes / 2);
  for (const char* part : {"Newly broken: 667", "Slower: 667", "Faster: 666", "more did not fit"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, testing::EndsWith("</details>\n"));
}

TEST(Model, ItsBindingsAreInTheMarkdownAndThePage) {
  proto::Result model = Made("gpt2/eigen/f32/1x8");
  proto::ModelRun::Nodes& nodes = *model.mutable_model()->add_taken();
  nodes.set_kernel("acme");
  nodes.set_count(25);
  const proto::Results run = RunOf({model});
  EXPECT_THAT(MarkdownReport(Comparison(run)), HasSubstr("acme 25"));
  EXPECT_THAT(HtmlReport(Comparison(run)), HasSubstr("acme 25"));
}

TEST(Junit, FailsWhatFailsTheRun) {
  proto::Results run = Mixed();
  run.set_incomplete(true);
  const std::string xml = JunitReport(Comparison(run));
  EXPECT_THAT(xml, HasSubstr(R"(name="relu/a/f32/8" time="0"><failure type="MISMATCH")"));
  EXPECT_THAT(xml, HasSubstr(R"(<skipped message="already failing before)"));
  EXPECT_THAT(xml, HasSubstr(R"(<failure type="INTERRUPTED")"));
  if (!Installed("xmllint")) GTEST_SKIP() << "needs xmllint";
  EXPECT_THAT(Piped(xml,
                    "xmllint --xpath 'concat(count(//failure), sum(//@failures), "
                    "count(//testcase), sum(//@tests))' -")
                  .text,
              StartsWith("5566"));
}

TEST(Csv, HasARowForEachTestOfEitherSide) {
  const proto::Results run = Mixed();
  const std::string csv = CsvReport(Comparison(run));
  EXPECT_EQ(ParseCsv(csv).rows.size(), 6);
  EXPECT_THAT(csv,
              HasSubstr("\ngemm/a/f32/4x4x4,cpu,Acme 1,gemm,a,f32,4x4x4,REGRESSION,SLOWER,true,"
                        "slower,PASS,3000,,3,2.97,3.03,"));
  EXPECT_THAT(csv, HasSubstr("\ngone/a/f32/1,cpu,Acme 1,gone,a,f32,1,,,false,removed,PASS,"));
}

TEST(Annotations, AreOneLineEach) {
  const proto::Results run = Mixed();
  const std::string text = Annotations(Comparison(run));
  EXPECT_EQ(Split(Trim(text), '\n').size(), 5);
  EXPECT_THAT(
      text,
      HasSubstr("::error title=newly broken%3A relu/a/f32/8::PASS → FAIL MISMATCH%0Ay: 3 of 8"));
}

TEST(HostileText, StaysTextInMarkdown) {
  if (!Installed("cmark-gfm")) GTEST_SKIP() << "needs cmark-gfm";
  const proto::Results run = Hostile();
  std::string html =
      Piped(MarkdownReport(Comparison(run)), "cmark-gfm --unsafe -e table -e autolink").text;
  EXPECT_THAT(html, HasSubstr("&lt;img src=x&gt;"));
  for (size_t at = 0; (at = html.find("<code")) != std::string::npos;) {
    html.erase(at, html.find("</code>", at) + 7 - at);
  }
  for (const char* part : {"cmd", "img", "team", "link", "SUM", "title", "`"}) {
    EXPECT_THAT(html, Not(HasSubstr(part)));
  }
}

TEST(HostileText, StaysTextInXml) {
  if (!Installed("xmllint")) GTEST_SKIP() << "needs xmllint";
  const proto::Results run = Hostile();
  const Outcome name =
      Piped(JunitReport(Comparison(run)), "xmllint --xpath 'string(//testcase/@name)' -");
  EXPECT_THAT(name.text, StartsWith(OneLine(hostile)));
}

TEST(HostileText, StaysTextInHtml) {
  const proto::Results run = Hostile();
  const std::string page = HtmlReport(Comparison(run));
  const size_t start = page.find('>', page.find("<script id=\"data\"")) + 1;
  const size_t end = page.find('<', start);
  EXPECT_THAT(page.substr(end), StartsWith("</script>\n<script>"));
  EXPECT_EQ(page.find("cmd()", end), std::string::npos);
  EXPECT_GT(page.find("cmd()"), start);
}

TEST(HostileText, StartsNoFormula) {
  const proto::Results run = Hostile();
  const std::string csv = CsvReport(Comparison(run));
  const Csv table = ParseCsv(csv);
  ASSERT_EQ(table.rows.size(), 1);
  EXPECT_EQ(table.rows[0].cells.size(), table.header.cells.size());
  for (const std::string& cell : table.rows[0].cells)
    EXPECT_NE(cell.find_first_of("=+-@"), 0) << cell;
  EXPECT_THAT(csv, Not(HasSubstr(";@")));
}

TEST(HostileText, GivesATerminalOrALogNoCommand) {
  const TempFolder folder;
  const std::string file = ShellQuote(folder.Write("run.json", ResultsJson(Hostile())));
  for (const std::string& command : {"report " + file, "compare " + file + " " + file}) {
    const Outcome run = Shell(AssayProgram() + " " + command + " --annotations");
    EXPECT_THAT(run.text, HasSubstr("\\x1b[2J"));
    for (const char* part : {"\x1b", "\r", "\u202e"}) EXPECT_THAT(run.text, Not(HasSubstr(part)));
    for (const std::string& line : Split(run.text, '\n')) {
      if (line.starts_with("::error title=") || line.starts_with("::warning title=assay::"))
        continue;
      EXPECT_FALSE(Trim(line).starts_with("::")) << line;
      EXPECT_THAT(line, Not(HasSubstr("##[")));
    }
  }
}

}  // namespace

}  // namespace assay::test
