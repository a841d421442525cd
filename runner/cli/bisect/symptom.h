// The one thing that a bisection follows: a test, and the way in which it is worse than at the good
// commit. Several tests may have several culprits, so the others have no say.
#ifndef ASSAY_RUNNER_CLI_BISECT_SYMPTOM_H_
#define ASSAY_RUNNER_CLI_BISECT_SYMPTOM_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// What one commit shows. `word` is git's: good, bad or skip.
struct Step {
  std::string word;
  std::string why;
  bool unsettled = false;  // Another run might tell.
  double ratio = 1;        // How much slower a bad commit is.
};

class Symptom {
 public:
  // The worst in a run against the good commit: a wrong test before a slow one, and the slowest of
  // those. Nothing if no test fails the run.
  static std::optional<Symptom> WorstIn(const proto::Results& run);

  const std::string& id() const { return id_; }
  const std::string& message() const { return finding_.message(); }
  double ratio() const { return ratio_; }
  bool is_slowdown() const { return finding_.cause() == proto::SLOWER; }
  // Whether it is a missed gate, which the good commit might miss too.
  bool is_absolute() const;

  // Narrows the flags of the first run to this test. A slowdown gets a threshold that lies between
  // none of it and all of it.
  std::vector<std::string> Narrow(const std::vector<std::string>& flags) const;
  Step Read(const proto::Results& run) const;

 private:
  std::string id_;
  std::string device_;
  proto::Finding finding_;
  double ratio_ = 1;
};

// The values of a flag among `words`, written as `--flag value` or `--flag=value`. If `rest` is not
// null, it gets the other words.
std::vector<std::string> ValuesOfFlag(const std::vector<std::string>& words,
                                      const std::string& flag,
                                      std::vector<std::string>* rest = nullptr);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_BISECT_SYMPTOM_H_
