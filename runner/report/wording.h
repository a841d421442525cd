// The headline, the names and the table rows that every report format shares, so that all of them
// say the same thing. Nothing here is escaped: each format does that itself.
#ifndef ASSAY_RUNNER_REPORT_WORDING_H_
#define ASSAY_RUNNER_REPORT_WORDING_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runner/report/style.h"
#include "runner/verdict/comparison.h"

namespace assay {

// Counts results by their verdict.
class Tally {
 public:
  void Add(const proto::Result& result);
  // Returns text such as "78 passed, 8 failed, 44 declined".
  std::string Describe(const Style& style) const;

 private:
  std::map<proto::Verdict, int64_t> verdicts_;
  int64_t declined_ = 0;
  int64_t failed_before_ = 0;
};

// The outcome of a whole run in one line.
struct Headline {
  std::string Text() const { return verdict + ": " + counts; }

  // PASS, FAIL, INCONCLUSIVE, INTERRUPTED, NOT COMPARABLE, NOT TESTED or NOTHING RAN.
  std::string verdict;
  std::string counts;  // It holds no text from the results, so it needs no escaping.
};

Headline HeadlineOf(const Comparison& comparison);

// Returns text such as "; unchecked: 1 pattern, 3 lost tests" to follow the counts of a headline,
// or nothing. It holds no text from the results.
std::string CountGaps(const proto::Results& results);
// A line for each gap, those that fail the run first. Of many, the last line counts the rest.
std::vector<std::string> DescribeGaps(const proto::Results& results);

// Names a kind of change, such as "newly broken". Without a baseline, that one is "failing".
std::string ChangeName(Change change, bool against_baseline = true);
// Returns a title such as "Counter changed: 48 (4 changed, 28 lost, 16 gained)".
std::string SectionTitle(const Comparison& comparison, Change change);

// Names hardware only where the results need that to tell their tests apart.
class HardwareNames {
 public:
  explicit HardwareNames(const Comparison& comparison);

  // Returns nothing, " on DEVICE" or " on MODEL".
  const std::string& On(const TestPair& pair) const;
  // The test's id, followed by On().
  std::string Name(const TestPair& pair) const;

 private:
  std::vector<std::string> now_;
  std::vector<std::string> old_;
};

// What is worth saying about a test's other costs, where they have failed no gate: those that have
// changed, and threads that it leaves spinning.
std::vector<std::string> CostRemarks(const proto::Timing& timing);

// Returns " on DEVICE" to follow a name, or nothing for the CPU.
std::string OnDevice(const std::string& device);
// Returns the op, dtype and case, such as "rms_norm f32 33x768".
std::string ShapeName(const proto::Result& result);
// Returns "MODEL (ARCHITECTURE)", followed by the versions of the driver and the libraries.
std::string HardwareText(const proto::Environment& environment);

// One finding, which may stand for the same change in other cases of its kernel.
struct Row {
  const TestChange* item = nullptr;
  std::string ratio;
  std::string interval;
  std::string remarks;  // What it is about, how many it stands for, and what may explain it.
  int64_t count = 1;
};

std::vector<Row> RowsOf(const Comparison& comparison, Change change);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_WORDING_H_
