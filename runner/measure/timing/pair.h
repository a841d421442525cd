// Two fresh workers that take turns on the same cores and the same pages.
//
// Whatever sets two processes apart, such as where the system put their code, lasts as long as they
// do. So all the rounds of a duel in one pair make a single observation, and every choice that
// could favour a side is left to chance.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_
#define ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_

#include <array>
#include <memory>
#include <random>
#include <vector>

#include "runner/measure/timing/duel.h"
#include "runner/plan/catalogue.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {

// What all pairs of a run share.
struct Venue {
  const Options& options;
  const Exchange& exchange;
  int threads;
  LoadedFiles files = {};
  std::mt19937_64 chance = std::mt19937_64(std::random_device()());
};

class Pair {
 public:
  explicit Pair(Venue& venue);

  // Adds an observation to `duel`, or a failure to one of its sides. Every duel that a pair meets
  // has the same seats. Throws InputError.
  void Meet(Duel& duel);

 private:
  struct Corner {
    std::unique_ptr<LoadedWorker> worker;
    // For the duel in hand.
    Side* side = nullptr;
    bool is_ready = false;  // Its worker holds the workload that `ready` describes.
    proto::TimeFacts ready;
    std::vector<proto::TimeFacts> turns;
    double control_ns = 0;
  };
  struct Lost {};

  void EndWorkers();
  // `apart` says that the two cannot be on their device at once.
  void AgreeOnBatches(const std::vector<Corner*>& corners, bool apart);
  void Contest(const std::vector<Corner*>& corners, const Duel& duel);
  // The worker finds a batch, unless the side has one.
  void Ready(Corner& corner);
  void TakeTurns(std::vector<Corner*> corners, size_t pairs_so_far);
  void Verify(Corner& corner, bool control);
  // These throw Lost after giving the corner's side its failure.
  proto::Reply Ask(Corner& corner, const proto::Request& request, double calls);
  [[noreturn]] static void Fail(Corner& corner, proto::Cause cause, const std::string& message);

  Venue& venue_;
  std::vector<int> cores_;
  uint64_t shared_seed_ = 0;
  std::array<Corner, 2> corners_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_
