#include "runner/worker/cases/generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/hash.h"
#include "runner/base/space/mode.h"
#include "runner/base/space/narrow.h"
#include "runner/worker/cases/batch_cuts.h"
#include "runner/worker/cases/case_set.h"
#include "runner/worker/cases/coverage.h"
#include "runner/worker/cases/long_cases.h"
#include "runner/worker/cases/op_cases.h"
#include "runner/worker/cases/op_space.h"
#include "runner/worker/cases/special_cases.h"

namespace assay {
namespace {

// The case set that brought generated cases.
constexpr int kGeneratedSet = 2;

// A case is shrunk to this cost for each size of the op. One that needs more for its goal may have
// up to kMostCost. An assumed space gets half of both, as estimated limits take many runs of
// the reference.
constexpr double kCostPerSize = 8e3;
constexpr double kMostCost = 4e5;
constexpr double kAssumedShare = 0.5;

constexpr size_t kMostPairCases = 600;
// For one mode, and for all of an op's layers or of its other modes together.
constexpr int kMostModeCases = 80;
constexpr int kMostCasesOfModes = 256;
constexpr size_t kMostUsualCases = 48;
constexpr int kDrawsPerCase = 6;
constexpr int kTriesPerGoal = 8;

class Generator {
 public:
  Generator(CaseSet& set, uint64_t key)
      : set_(set), space_(set.space()), coverage_(space_), dice_(key) {
    const double share = space_.assumed() ? kAssumedShare : 1;
    const double least = set.LeastCost();
    usual_cost_ = std::max(share * kCostPerSize * space_.sizes_size(), 4 * least);
    most_cost_ = std::max(share * kMostCost, 24 * least);
  }

  // Lets every case cost what one that needs it for its goal may.
  Generator& Lavishly() {
    usual_cost_ = most_cost_;
    return *this;
  }

  void CoverPairs(size_t most) {
    std::vector<Goal> goals = coverage_.Goals();
    for (size_t i = goals.size(); i > 1; --i)
      std::swap(goals[i - 1], goals[dice_.Below(static_cast<int64_t>(i))]);
    for (const Goal& goal : goals) {
      if (set_.cases().size() >= most) return;
      for (int i = 0; i < kTriesPerGoal && !coverage_.Covers(goal); ++i) {
        if (const std::optional<Point> point = BestDraw(&goal);
            point && Add(*point, &goal, usual_cost_) == Added::kTooCostly && i > 0)
          break;
      }
    }
  }

  // Adds cases up to `count`. A small space may run out of them.
  void CoverTriples(size_t count) {
    for (size_t i = 0; i < kTriesPerGoal * count && set_.cases().size() < count; ++i)
      Add(BestDraw(nullptr).value(), nullptr,
          usual_cost_);  // NOLINT(bugprone-unchecked-optional-access)
  }

  // Covers each pair of options and recipes once more, with the wide sizes all over a tile long.
  // Most other cases have room for only one such size, and a fault between tiles may need two.
  void CoverChoicesAcrossTiles() {
    Coverage choices(space_);
    for (const Goal& goal : choices.Goals()) {
      if (choices.level(goal[1]).kind != Level::kChoice) continue;
      for (int i = 0; i < kTriesPerGoal && !choices.Covers(goal); ++i) {
        Point point = choices.Draw(dice_, &goal);
        std::optional<proto::Case> instance = AcrossTiles(point);
        if (!instance || set_.Has(*instance)) continue;
        choices.Add(choices.LevelsOf(point));
        instance->set_costly(set_.Cost(point, *instance) > usual_cost_);
        set_.Add(std::move(*instance));
      }
    }
  }

  // Shrinking leaves a long sum few rows, and so a case that may be weak. The goals that are still
  // open for that reason get more rows.
  void CoverWithMoreRows() {
    constexpr int64_t kRows = 16;
    const auto batch = std::ranges::find_if(space_.sizes(), &proto::Size::batch);
    if (batch == space_.sizes().end()) return;
    for (auto& [goal, point] : std::exchange(too_few_rows_, {})) {
      point.sizes[batch - space_.sizes().begin()] = Snap(*batch, kRows);
      const std::vector<int> levels = coverage_.LevelsOf(point);
      if (coverage_.Covers(goal) || !std::ranges::includes(levels, goal)) continue;
      std::optional<proto::Case> instance = set_.Resolve(point);
      if (!instance || set_.MayBeWeak(*instance) || set_.Cost(point, *instance) > 2 * most_cost_)
        continue;
      coverage_.Add(levels);
      instance->set_costly(set_.Cost(point, *instance) > usual_cost_);
      set_.Add(std::move(*instance));
    }
  }

  // Adds plain draws up to `count`, some of which may be large.
  void Explore(size_t count) {
    const std::vector<Goal> goals = coverage_.Goals();
    most_cost_ *= 4;
    for (size_t i = 0; i < 4 * kTriesPerGoal * count && set_.cases().size() < count; ++i) {
      const Goal* goal = dice_.Percent(50) ? &goals[dice_.Below(std::ssize(goals))] : nullptr;
      const double cost = usual_cost_ * static_cast<double>(dice_.OneOf({1, 1, 4, 16}));
      Add(coverage_.Draw(dice_, goal), goal, cost);
    }
  }

 private:
  enum class Added { kYes, kNo, kTooCostly };

  // The one of a few draws that covers most. Nothing if none meets the goal.
  std::optional<Point> BestDraw(const Goal* goal) {
    std::optional<Point> best;
    int most = -1;
    for (int i = 0; i < kDrawsPerCase; ++i) {
      Point point = coverage_.Draw(dice_, goal);
      const std::vector<int> levels = coverage_.LevelsOf(point);
      if (goal != nullptr && !std::ranges::includes(levels, *goal)) continue;
      const int gain = goal != nullptr ? coverage_.NewPairs(levels) : coverage_.NewTriples(levels);
      if (gain <= most) continue;
      most = gain;
      best = std::move(point);
    }
    return best;
  }

  // Sizes with a limit of their own, such as a head's depth, are not the ones that are tiled.
  std::optional<proto::Case> AcrossTiles(Point& point) {
    for (int64_t tile = 128; tile >= 16; tile /= 2) {
      for (const int64_t others : {64, 16, 1}) {
        for (int i = 0; i < space_.sizes_size(); ++i) {
          const proto::Size& size = space_.sizes(i);
          const bool tiled = IsWide(size) && size.longest() > 2 * size.most();
          const int64_t room = IsWide(size) ? std::max<int64_t>(others, 16) : (others > 1 ? 3 : 2);
          point.sizes[i] = Snap(size, tiled ? tile + 1 + dice_.Below(tile + tile / 2)
                                            : std::min(point.sizes[i], room));
        }
        std::optional<proto::Case> instance = set_.Resolve(point);
        if (!instance || set_.Cost(point, *instance) <= most_cost_ / 2) return instance;
      }
    }
    return std::nullopt;
  }

  // Halves one size that the goal leaves free, more likely a large one. Returns false if none is
  // left to halve.
  bool Halve(Point& point, const Goal* goal) {
    std::vector<int> tickets;
    for (int i = 0; i < space_.sizes_size(); ++i) {
      const auto holds = [&](int number) {
        const Level& level = coverage_.level(number);
        return level.kind != Level::kChoice && level.index == i &&
               (level.kind != Level::kForm || point.sizes[i] <= 128 * space_.sizes(i).step());
      };
      if ((goal != nullptr && std::ranges::any_of(*goal, holds)) || !Uses(space_, point, i))
        continue;
      for (int64_t value = point.sizes[i]; value > space_.sizes(i).least(); value /= 2)
        tickets.push_back(i);
    }
    if (tickets.empty()) return false;
    const int size = tickets[dice_.Below(std::ssize(tickets))];
    const int64_t before = point.sizes[size];
    point.sizes[size] = std::min(coverage_.Halved(dice_, size, before), before);
    return true;
  }

  Added Add(Point point, const Goal* goal, double budget) {
    constexpr int kRounds = 12;
    for (int round = 0; round < kRounds; ++round) {
      std::optional<proto::Case> instance = set_.Resolve(point);
      if (!instance) return Added::kNo;
      const double cost = set_.Cost(point, *instance);
      int halvings = 0;
      // Halving a size at most halves the cost, so this does not overshoot.
      while (std::ldexp(cost, -halvings) > budget && Halve(point, goal)) ++halvings;
      if (halvings > 0) continue;
      if (cost > std::max(most_cost_, budget)) return Added::kTooCostly;
      if (set_.Has(*instance)) return Added::kNo;
      if (set_.MayBeWeak(*instance)) {
        if (goal != nullptr) too_few_rows_.emplace_back(*goal, point);
        return Added::kNo;
      }
      coverage_.Add(coverage_.LevelsOf(point));
      instance->set_costly(cost > CaseSet::kCostly);
      set_.Add(std::move(*instance));
      return Added::kYes;
    }
    return Added::kNo;
  }

  CaseSet& set_;
  const proto::Space& space_;
  Coverage coverage_;
  Dice dice_;
  std::vector<std::pair<Goal, Point>> too_few_rows_;
  double usual_cost_;
  double most_cost_;
};

// An op that states no space may still reject most shapes, such as all but multiples of 32.
std::optional<proto::Space> UsableSpace(const Plugin::Op& op) {
  proto::Space space = SpaceOf(op);
  if (!space.assumed()) return space;
  const CaseSet set(op, space);
  return Narrow(space, [&](const Point& point) { return set.Resolve(point).has_value(); });
}

// Real kernels are specialised for the sizes of real models, which shrinking tends to take away. So
// those are combined once more, among themselves.
void CoverUsualSizes(proto::Space space, size_t most, uint64_t key, CaseSet& set) {
  if (space.assumed()) return;
  for (proto::Size& size : *space.mutable_sizes()) {
    std::set<int64_t> values;
    for (const int64_t usual : size.usual()) values.insert(Snap(size, usual));
    Restrict(size, values);
  }
  CaseSet own(set.op(), space);
  Generator(own, key).Lavishly().CoverPairs(most);
  for (proto::Case& instance : own.cases()) {
    instance.set_costly(CostOf(instance) > kCostPerSize * space.sizes_size());
    set.Add(std::move(instance));
  }
}

// A mode that names options is one layer of real models, and has few features left to combine.
bool IsLayer(const proto::Mode& mode) { return !mode.options().empty(); }

void CoverMode(const proto::Mode& mode, uint64_t key, CaseSet& set) {
  const std::optional<proto::Space> space = Within(set.space(), mode);
  if (!space) return;
  const int64_t alike = std::ranges::count(space->modes(), IsLayer(mode), IsLayer);
  const size_t most = std::min<int64_t>(kMostModeCases, kMostCasesOfModes / alike);
  CaseSet own(set.op(), *space);
  Generator(own, key).CoverPairs(most);
  AddCrowdedLongCases(own);
  AddBusyCases(own, 2);
  CoverUsualSizes(*space, most / (IsLayer(mode) ? 4 : 2), key + 1, own);
  // Levels that count in the mode's own lists mean nothing in the op's space.
  const bool own_lists =
      IsLayer(mode) || space->choices(0).levels_size() != set.space().choices(0).levels_size();
  for (proto::Case& instance : own.cases()) {
    if (own_lists) instance.clear_point_levels();
    set.Add(std::move(instance));
  }
}

void Draw(const proto::CasesRequest& request, CaseSet& set) {
  const proto::Draw& draw = request.draw();
  const std::string& id = set.op().description.id();
  if (draw.origin() == proto::EXPLORED)
    return Generator(set, Hash(id + "/explored", draw.seed())).Explore(draw.count());
  Generator generator(set, Hash(id));
  generator.CoverPairs(draw.count() > 0 ? draw.count() : kMostPairCases);
  // Triples grow quickly with the number of features, and so does their share of the cases.
  const auto features = static_cast<size_t>(set.space().sizes_size()) + set.space().choices_size();
  generator.CoverTriples(draw.count() > 0 ? draw.count()
                                          : set.cases().size() + features * features / 2);
  if (set.cases().empty() && !set.space().assumed() && !draw.has_space())
    throw InputError(fmt::format("op `{}` rejects every case that is drawn from its space", id));
  generator.CoverChoicesAcrossTiles();
  generator.CoverWithMoreRows();
  CoverUsualSizes(set.space(), kMostUsualCases, Hash(id + "/usual"), set);
  for (int i = 0; i < set.space().modes_size(); ++i)
    CoverMode(set.space().modes(i), Hash(id, static_cast<uint64_t>(i) + 1), set);
  AddCrowdedLongCases(set);
  AddLongCases(set);
  AddLongPairs(set);
  for (const int usual : {0, 1}) AddBusyCases(set, usual);
  AddStateProbes(set);
}

// The op's modes are left out, but for the first, since they would double the number of its cases.
void DrawExtension(const proto::CasesRequest& request, CaseSet& set) {
  if (set.space().extension().empty()) return;
  proto::Space space = Extended(set.space());
  if (space.modes_size() > 1) space.mutable_modes()->DeleteSubrange(1, space.modes_size() - 1);
  CaseSet own(set.op(), space);
  Draw(request, own);
  for (proto::Case& instance : own.cases()) {
    instance.clear_point_levels();
    if (instance.extended()) set.Add(std::move(instance));
  }
}

}  // namespace

void AnswerCases(const Plugin::Op& op, const proto::CasesRequest& request, proto::Reply& reply) {
  if (!request.has_draw()) {
    for (proto::Case& instance : ResolveCases(op, {request.specs().begin(), request.specs().end()}))
      *reply.add_cases() = std::move(instance);
    if (request.specs_size() != 1 || reply.cases_size() != 1) return;
    const proto::Space space = SpaceOf(op);
    const proto::CaseSpec& spec = request.specs(0);
    for (std::string& name : SizeNames(space, spec.dims_size()))
      reply.mutable_cases(0)->add_size_names(std::move(name));
    for (int i = 0; request.batches() && i < space.sizes_size(); ++i)
      AddBatchCut(op, space, i, spec, *reply.mutable_cases(0));
    return;
  }
  const proto::Draw& draw = request.draw();
  const bool draws = draw.origin() == proto::EXPLORED || WelcomesGeneratedCases(op);
  if (!draws && !request.batches()) return;
  const std::optional<proto::Space> space = draw.has_space() ? draw.space() : UsableSpace(op);
  if (!space) return;
  CaseSet set(op, *space);
  if (draws) {
    Draw(request, set);
    DrawExtension(request, set);
  }
  if (request.batches() && draw.origin() != proto::EXPLORED) AddBatchCases(set);
  for (proto::Case& instance : set.cases()) {
    instance.set_origin(draw.origin());
    instance.set_since(kGeneratedSet);
    instance.set_assumed(space->assumed());
    *reply.add_cases() = std::move(instance);
  }
  *reply.mutable_space() = *space;
}

}  // namespace assay
