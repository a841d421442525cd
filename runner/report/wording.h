// The words and rows that all reports share. Nothing here is escaped.
#ifndef ASSAY_RUNNER_REPORT_WORDING_H_
#define ASSAY_RUNNER_REPORT_WORDING_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runner/report/style.h"
#include "runner/verdict/comparison.h"

namespace assay {

class Tally {
 public:
  void Add(const proto::Result& result);
  // "78 passed, 8 failed, 44 declined"
  std::string Describe(const Style& style) const;

 private:
  std::map<proto::Verdict, int64_t> verdicts_;
  int64_t declined_ = 0;
  int64_t failed_before_ = 0;
};

struct Headline {
  std::string Text() const { return verdict + ": " + counts; }

  // PASS, FAIL, INTERRUPTED, NOT COMPARABLE or NOTHING RAN.
  std::string verdict;
  std::string counts;  // Holds no text from the results.
};

Headline HeadlineOf(const Comparison& comparison);

// "newly broken", or without a baseline "failing".
std::string ChangeName(Change change, bool against_baseline = true);
// "Counter changed: 48 (4 changed, 28 lost, 16 gained)"
std::string SectionTitle(const Comparison& comparison, Change change);

// Names hardware only where the results need that to tell their tests apart.
class HardwareNames {
 public:
  explicit HardwareNames(const Comparison& comparison);

  // Empty, " on cuda" or " on NVIDIA H100".
  const std::string& On(const TestPair& pair) const;
  std::string Name(const TestPair& pair) const;

 private:
  std::vector<std::string> now_;
  std::vector<std::string> old_;
};

// "rms_norm f32 33x768"
std::string ShapeName(const proto::Result& result);
// "NVIDIA H100 (sm_90), cuda 13.0"
std::string HardwareText(const proto::Environment& environment);

// One finding, which may stand for the same change in other cases of its kernel.
struct Row {
  const Finding* finding = nullptr;
  std::string ratio;
  std::string interval;
  std::string remarks;  // What it is about, how many it stands for, and what may explain it.
  int64_t count = 1;
};

std::vector<Row> RowsOf(const Comparison& comparison, Change change);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_WORDING_H_
