// What the accuracy phase leaves for timing, whose outputs must agree with those that were checked.
#ifndef ASSAY_RUNNER_MEASURE_CHECKED_MODELS_H_
#define ASSAY_RUNNER_MEASURE_CHECKED_MODELS_H_

#include <map>
#include <mutex>
#include <string>

namespace assay {

struct Test;

// May be used from several threads.
class CheckedModels {
 public:
  // `facts` is a serialised ModelFacts.
  void Put(const Test& test, std::string facts) {
    const std::lock_guard lock(mutex_);
    facts_[&test] = std::move(facts);
  }
  std::string Get(const Test& test) {
    const std::lock_guard lock(mutex_);
    return facts_[&test];
  }

 private:
  std::mutex mutex_;
  std::map<const Test*, std::string> facts_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_CHECKED_MODELS_H_
