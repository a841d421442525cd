// Makes the sides of duels out of tests, and keeps their inputs between pairs.
#ifndef ASSAY_RUNNER_MEASURE_CONTENDERS_H_
#define ASSAY_RUNNER_MEASURE_CONTENDERS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runner/measure/lane.h"
#include "runner/measure/timing/contender.h"

namespace assay {

// Borrows the options, jobs and tests, and must outlive its contenders.
class Contenders {
 public:
  explicit Contenders(const Options& options);

  const Exchange& exchange() const { return lane_.exchange(); }
  // `checked` is the test's result so far, if it has one.
  std::shared_ptr<Contender> Make(const Attempt& attempt, const proto::Result* checked);

 private:
  class OfKernel;

  // Puts the job's inputs in the exchange. Throws Fault.
  void Stage(const Job& job);

  Lane lane_;
  const Job* staged_ = nullptr;
  // To make inputs again is to compute the reference again, so they are kept while there is room.
  std::map<const Job*, std::vector<std::byte>> kept_;
  double room_bytes_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_CONTENDERS_H_
