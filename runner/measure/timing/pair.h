// One pair of fresh processes, which gives each comparison that it serves a single observation.
//
// Whatever sets two processes apart, such as where the system put their code, lasts as long as they
// do, so more rounds in one pair are no independent evidence. The two take turns on the same cores
// and the same pages, and every choice that could favour a side is left to chance.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_
#define ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/measure/subject.h"
#include "runner/measure/timing/stretch.h"

namespace assay {

struct Side : Samples {
  bool able() const { return subject != nullptr && !failure; }

  std::shared_ptr<Subject> subject;
  double first_ns = 0;             // A call's time when its batch was chosen.
  std::vector<double> control_ns;  // From each process, if it is wanted and the device has it.
  uint64_t settling_calls = 0;     // It makes them before any sample.
  ByAspect<std::vector<double>> aspects;
  proto::RunFacts run;
  std::vector<std::string> files;  // Those with the code that its first process ran.
  // Set when it was wrong, declined or did not finish. It is not run again.
  std::optional<CheckResult> failure;
};

// The two sides of a comparison, and what has been measured of them so far.
struct Sides {
  Side mine;
  Side other;                  // While it is not able, `mine` is timed alone.
  std::vector<double> ratios;  // My time over the other's, from each pair of processes.
  ByAspect<AspectSamples> aspects;
  // The first pair took seconds to start. Each pair then samples for longer, as there will be few.
  bool slow_start = false;
  // These two are what the first pair's stretch has been, and has shown.
  double stretch_seconds = 0;
  bool memory_grows = false;  // So only pairs with a stretch tell its peak.
};

// What a pair measures besides the typical call and the start-up, at a cost in time.
struct Extras {
  bool control = false;
  double stretch_seconds = 0;
  bool new_addresses = false;
  bool spinning = false;
};

class Pair {
 public:
  // Borrows `context`.
  explicit Pair(TimingContext& context);

  // Adds a ratio to `sides`, or a failure to one of them.
  void Sample(Sides& sides, const Extras& extras);

 private:
  // A worker, and what it has done for the comparison in hand.
  struct Member {
    TimedWorker worker;
    Side* side = nullptr;
    bool is_ready = false;  // The worker holds the workload that `ready` describes.
    proto::TimeFacts ready = {};
    Turns turns = {};
    Turns stretch = {};
    double control_ns = 0;
    ByAspect<std::optional<double>> aspects = {};
  };
  using Members = std::vector<Member*>;

  struct SideFailed {};

  [[noreturn]] static void Fail(Member& member, CheckResult check);
  // Calls one of the subject's steps, and gives its side whatever fault ends that.
  template <class Result, class... Parameters, class... Arguments>
  static Result Step(Member& member, Result (Subject::*step)(TimedWorker&, Parameters...),
                     const Arguments&... arguments);

  void EndWorkers();
  // `apart` says that the two cannot be on their device at once.
  void AgreeOnBatches(const Members& members, bool apart);
  void TimeTogether(const Members& members, Sides& sides, const Extras& extras);
  // The subject finds a batch, unless its side has one.
  void Prepare(Member& member);
  static bool StartedSlowly(const Members& members);
  void TakeTurns(Members members, size_t pairs_so_far);
  void TakeStretch(Members members, double seconds);
  static void TryNewAddresses(Member& member);
  static void Verify(Member& member, const proto::VerifyRequest& wishes);
  // For the first pair. Returns whether its samples came too early to be kept.
  bool LearnFromStretch(const Members& members, Sides& sides) const;
  void Record(const Members& members, Sides& sides);

  TimingContext& context_;
  std::vector<int> cores_;
  uint64_t shared_seed_ = 0;
  Member mine_ = {{context_, cores_}};
  Member other_ = {{context_, cores_}};
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_PAIR_H_
