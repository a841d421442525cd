#include "runner/plan/fitting.h"

#include <algorithm>
#include <cmath>

#include "assay/abi.h"
#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/machine.h"
#include "runner/base/space/mode.h"
#include "runner/base/space/narrow.h"
#include "runner/device/device_kind.h"
#include "runner/plan/case_book.h"
#include "runner/plan/variants.h"

namespace assay {
namespace {

// The share that a kernel declines is taken from this many small generated cases.
constexpr size_t kScreened = 32;
// A kernel may compile anew for each, so --quick stops if it takes every fourth of them.
constexpr size_t kQuickStride = 4;
constexpr double kMostScreenedCost = 3e4;
constexpr double kLeastDeclinedShare = 0.15;

// Bounds on the cases that are tried: until one is accepted, and then unless that one is large.
constexpr double kMostAnchorCost = 1.5e6;
constexpr double kMostTriedCost = 2e5;
constexpr double kMostQuickTriedCost = 1e4;
constexpr double kTrySeconds = 10;

std::vector<Point> PointsOf(const std::vector<proto::Case>& cases, const proto::Space& space) {
  std::vector<Point> points;
  for (const proto::Case& instance : cases) {
    if (instance.origin() != proto::GENERATED || CostOf(instance) > kMostScreenedCost) continue;
    const auto& sizes = instance.point_sizes().dims();
    const auto& levels = instance.point_levels();
    if (levels.empty()) continue;
    points.push_back({{sizes.begin(), sizes.end()}, {levels.begin(), levels.end()}});
    points.back().levels.back() = 0;  // No recipe.
    points.back().levels.resize(space.choices_size());
  }
  return points;
}

}  // namespace

CaseFitter::CaseFitter(const Options& options, const Selection& selection, CaseAsker& asker,
                       LocalDevices& devices)
    : options_(options),
      selection_(selection),
      asker_(asker),
      devices_(devices),
      policy_(options.policy) {}

const proto::Environment* CaseFitter::EnvironmentFor(const KernelEntry& kernel) {
  const proto::Reply& reply = devices_.Identify(kernel.device);
  try {
    if (reply.has_fault() || WhyKernelIsSkipped(kernel.traits, reply.environment(), options_.cudnn))
      return nullptr;
  } catch (const InputError&) {
    return nullptr;  // The run says what is wrong with the trait.
  }
  return &reply.environment();
}

std::optional<bool> CaseFitter::Accepts(const OpEntry& op, const KernelEntry& kernel,
                                        const proto::Case& instance) {
  const proto::Environment* environment = EnvironmentFor(kernel);
  if (given_up_ == &kernel || environment == nullptr ||
      policy_.Find(kernel.IdPrefix() + instance.name(), *environment).skip_reason)
    return std::nullopt;
  if (worker_ == nullptr || !worker_->alive() || loaded_ != kernel.source) {
    worker_.reset();
    worker_ = std::make_unique<LoadedWorker>(kernel.source->Untimed(), exchange_, options_);
    loaded_ = kernel.source;
  }
  proto::Request request;
  proto::RunRequest& run = *request.mutable_run();
  *run.mutable_problem()->mutable_op() = op.description;
  *run.mutable_problem()->mutable_instance() = instance;
  run.mutable_problem()->mutable_dtypes()->Add(kernel.dtypes.begin(), kernel.dtypes.end());
  run.set_kernel(kernel.index);
  run.set_only_try(true);
  const ResourceLimits limits = {
      options_.timeout_seconds > 0 ? options_.timeout_seconds : kTrySeconds,
      options_.memory_limit_bytes > 0 ? options_.memory_limit_bytes : UsableMemoryBytes() / 2,
      options_.stop};
  const proto::Cause cause = worker_->Call(request, limits).fault().cause();
  if (cause == proto::NONE || cause == proto::DECLINED) return cause == proto::NONE;
  // A kernel that fails on a case has accepted it, and may have harmed its worker. One whose worker
  // is lost each time would take too long, and fails the run by now anyway.
  const bool lost = !worker_->alive();
  worker_.reset();
  if (cause == proto::UNAVAILABLE || cause == proto::TIMEOUT || cause == proto::OUT_OF_MEMORY ||
      (lost && kernel.source->python))
    given_up_ = &kernel;
  return true;
}

double CaseFitter::DeclinedShare(const OpEntry& op, const KernelEntry& kernel,
                                 const std::vector<proto::Case>& cases) {
  std::vector<const proto::Case*> small;
  for (const proto::Case& instance : cases) {
    if (instance.origin() == proto::GENERATED && CostOf(instance) <= kMostScreenedCost &&
        kernel.Knows(instance))
      small.push_back(&instance);
  }
  // A kernel that -x leaves out is not called.
  if (std::ranges::all_of(small, [&](const proto::Case* each) {
        return selection_.Drops(kernel.IdPrefix() + each->name());
      }))
    return 0;
  const size_t count = std::min(small.size(), kScreened);
  const auto count_declined = [&](size_t stride) {
    double declined = 0;
    for (size_t i = 0; i < count; i += stride)
      declined += Accepts(op, kernel, *small[i * small.size() / count]).value_or(true) ? 0 : 1;
    return declined;
  };
  if (options_.quick && count_declined(kQuickStride) == 0) return 0;
  return count_declined(1) / static_cast<double>(count);
}

std::vector<proto::Case> CaseFitter::Fit(const OpEntry& op, const KernelEntry& kernel,
                                         const std::vector<proto::Case>& cases) {
  const proto::Space* of_op = asker_.SpaceOf(op);
  const double declined = of_op != nullptr ? DeclinedShare(op, kernel, cases) : 0;
  if (declined < kLeastDeclinedShare) return {};
  proto::Space space = kernel.knows_extension ? Extended(*of_op) : *of_op;
  space.clear_extension();
  double most_cost = kMostAnchorCost;
  bool anchored = false;
  const std::optional<proto::Space> accepted = Narrow(
      space,
      [&](const Point& point) -> std::optional<bool> {
        std::optional<proto::Case> instance;
        try {
          instance = asker_.IfValid(op, ParseCase(op.description, PointText(space, point)));
        } catch (const InputError&) {
          return std::nullopt;
        }
        if (!instance || CostOf(*instance) > most_cost) return std::nullopt;
        const std::optional<bool> answer = Accepts(op, kernel, *instance);
        if (answer.value_or(false) && !std::exchange(anchored, true)) {
          most_cost = options_.quick ? std::max(kMostQuickTriedCost, 3 * CostOf(*instance))
                                     : std::max(kMostTriedCost, 8 * CostOf(*instance));
        }
        return answer;
      },
      PointsOf(cases, space));
  if (!accepted || given_up_ == &kernel) return {};

  proto::Draw draw;
  draw.set_origin(proto::FITTED);
  *draw.mutable_space() = *accepted;
  const auto standard = std::ranges::count_if(cases, [&](const proto::Case& instance) {
    return kernel.Knows(instance) && instance.origin() != proto::EXPLORED &&
           !instance.from_user() && !instance.only_batches() &&
           (instance.flags() & kAssayOnRequest) == 0;
  });
  if (!options_.quick)
    draw.set_count(static_cast<uint32_t>(std::ceil(declined * static_cast<double>(standard))));
  std::vector<proto::Case> fitted = asker_.Drawn(op, draw, OwesBatchInvariance(kernel, options_));
  // The kernel may well decline the op's own probes.
  for (proto::Case& instance : fitted) {
    if (!instance.previous_cases().empty()) instance.set_flags(kAssayProbe);
  }
  KeepAndExplore(op, &*accepted, options_, asker_, fitted);
  return fitted;
}

}  // namespace assay
