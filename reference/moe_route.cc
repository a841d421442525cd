// Routing tokens to experts. Scores that lie within their rounding errors of each other may be
// chosen either way, so a validator judges the choice, and then the weights that go with it.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "reference/choice.h"
#include "reference/families.h"
#include "reference/inputs.h"

namespace assay::reference {
namespace {

// One token's scores, and how far each may be off in a right kernel.
struct Routing {
  Routing(const MoeRoute& op, const RefIn& logits, const RefIn& bias, int64_t row, double looseness)
      : group_size(logits.width() / op.groups) {
    const std::span x(logits.data() + row * logits.width(), logits.width());
    const double max = std::ranges::max(x);
    double sum = 0;
    for (const double logit : x)
      sum += scores.emplace_back(op.sigmoid ? 1 / (1 + std::exp(-logit)) : std::exp(logit - max));
    const double step = 0x1p-20 + 2 * looseness;
    for (size_t e = 0; e < x.size(); ++e) {
      if (!op.sigmoid) scores[e] /= sum;
      // A sigmoid that is made from a tanh is off by a rounding of 1.
      const double relative = step * (2 + (std::abs(x[e]) + (op.sigmoid ? 0 : std::abs(max))) / 4);
      errors.push_back(scores[e] * (relative + 0x1p-24 * static_cast<double>(x.size())) +
                       (op.sigmoid ? step / 8 : 0x1p-120));
      ranks.push_back(scores[e] + (bias.present() ? bias[static_cast<int64_t>(e)] : 0));
      rank_errors.push_back(errors[e] + step / 4 * std::abs(ranks[e]));
    }
    for (int64_t first = 0; first < std::ssize(x); first += group_size) {
      const int64_t best = std::min<int64_t>(bias.present() ? 2 : 1, group_size);
      group_ranks.push_back(0);
      group_errors.push_back(0);
      for (const int64_t e : Largest(std::span(ranks).subspan(first, group_size), best)) {
        group_ranks.back() += ranks[first + e];
        group_errors.back() += rank_errors[first + e];
      }
    }
  }

  bool Beats(int64_t a, int64_t b) const {
    return ranks[a] - rank_errors[a] > ranks[b] + rank_errors[b];
  }
  bool GroupBeats(int64_t a, int64_t b) const {
    return group_ranks[a] - group_errors[a] > group_ranks[b] + group_errors[b];
  }

  int64_t group_size;
  std::vector<double> scores;
  std::vector<double> errors;
  std::vector<double> ranks;  // The scores with their biases.
  std::vector<double> rank_errors;
  std::vector<double> group_ranks;
  std::vector<double> group_errors;
};

struct MoeRouteDefinition : MoeRoute {
  static constexpr const char* kShape = "TxE";

  static Shapes InputShapes(const Shape& dims) {
    RequireRank("the shape", dims, 2, kShape);
    return {dims, {dims[1]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireRank("logits", in[0], 2, "[T,E]");
    RequireRows("logits", in[0]);
    const int64_t count = in[0][1];
    RequireOptional("bias", in[1], {count});
    RequireFinite("scale", scale);
    Require(groups > 0 && count % groups == 0,
            "expected E to be a multiple of groups, found E = " + std::to_string(count) +
                " and groups = " + std::to_string(groups));
    RequireWithin("top_groups", static_cast<double>(top_groups), 1, static_cast<double>(groups));
    const int64_t open = count / groups * top_groups;
    RequireWithin("k", static_cast<double>(k), 1, static_cast<double>(open));
    return {{in[0][0], k}, {in[0][0], k}};
  }

  // Sigmoids get milder logits, since a sum of scores that all underflow cannot be divided by.
  void MakeInputs(InputMaker& maker) const {
    const std::string_view recipe = maker.recipe();
    const Tensor logits = maker.input(0);
    const double usual_score = sigmoid ? 0.25 : 2 / static_cast<double>(logits.width());
    Change(maker.input(1), [&](double value) {
      if (recipe == "tied") return 0.0;
      return usual_score * value + (recipe == "low_bias" ? -3 : 0);
    });
    if (recipe == "tied") Change(logits, [](double value) { return std::trunc(value); });
    if (recipe == "sharp") Scale(logits, sigmoid ? 6 : 48);
    if (recipe == "sunken")
      Change(logits, [&](double value) { return value - (sigmoid ? 6 : 120); });
  }

  void Reference(RefIn logits, RefIn bias, RefOut weights, RefOut experts) const {
    weights.SetExact();
    experts.SetExact();
    for (int64_t row = 0; row < logits.rows(); ++row) {
      const Routing routing(*this, logits, bias, row, 0);
      std::vector<double> open(routing.ranks.size(), -kInfinity);
      for (const int64_t group : Largest(routing.group_ranks, top_groups)) {
        const int64_t first = group * routing.group_size;
        std::copy_n(&routing.ranks[first], routing.group_size, &open[first]);
      }
      const std::vector<int64_t> chosen = Largest(open, k);
      double sum = 0;
      for (const int64_t expert : chosen) sum += routing.scores[expert];
      for (int64_t place = 0; place < k; ++place) {
        experts[row * k + place] = static_cast<double>(chosen[place]);
        weights[row * k + place] =
            scale * routing.scores[chosen[place]] / (normalize && sum > 0 ? sum : 1);
      }
    }
  }

  // The kernel's groups are not an output. They must include those of its experts, and cannot
  // include one that has a better expert. The best of the others make up the number.
  Status CheckChoice(const Routing& routing, const std::vector<bool>& chosen, int64_t row) const {
    const auto count = std::ssize(chosen);
    std::vector<double> claims = routing.group_ranks;
    int64_t least = -1;
    for (int64_t e = 0; e < count; ++e) {
      if (!chosen[e]) continue;
      claims[e / routing.group_size] = kInfinity;
      if (least < 0 || routing.ranks[e] + routing.rank_errors[e] <
                           routing.ranks[least] + routing.rank_errors[least])
        least = e;
    }
    if (std::ranges::count(claims, kInfinity) > top_groups)
      return WrongRow(row, "has experts from more than " + std::to_string(top_groups) + " groups");
    const auto describe = [&](int64_t e) {
      return "expert " + std::to_string(e) + " (" + Number(routing.ranks[e]) + ")";
    };
    std::vector<int64_t> better(groups, -1);
    for (int64_t e = 0; e < count; ++e) {
      if (chosen[e] || !routing.Beats(e, least)) continue;
      better[e / routing.group_size] = e;
      if (claims[e / routing.group_size] != kInfinity) claims[e / routing.group_size] = -kInfinity;
    }
    const std::vector<int64_t> order = Largest(claims, groups);
    for (const int64_t group : std::span(order).first(top_groups)) {
      if (better[group] >= 0)
        return WrongRow(row, "has " + describe(least) + " and lacks " + describe(better[group]));
      for (const int64_t other : std::span(order).subspan(top_groups)) {
        if (!routing.GroupBeats(other, group)) continue;
        return WrongRow(row, "leaves out group " + std::to_string(other) + " (" +
                                 Number(routing.group_ranks[other]) + ") for group " +
                                 std::to_string(group) + " (" + Number(routing.group_ranks[group]) +
                                 ")");
      }
    }
    return Ok();
  }

  Status CheckWeights(const Routing& routing, const RefIn& weights, const RefIn& experts,
                      int64_t row) const {
    const Grid grid(weights.dtype());
    double sum = normalize ? 0 : 1;
    double sum_error = 0;
    for (int64_t i = row * k; normalize && i < (row + 1) * k; ++i) {
      sum += routing.scores[static_cast<size_t>(experts[i])];
      sum_error += routing.errors[static_cast<size_t>(experts[i])];
    }
    // The chosen scores may all be zero in f32.
    if (sum <= 2 * sum_error) return Ok();
    for (int64_t i = row * k; i < (row + 1) * k; ++i) {
      const auto expert = static_cast<size_t>(experts[i]);
      const double share = routing.scores[expert] / sum;
      const double limit =
          std::abs(scale) * (routing.errors[expert] + share * sum_error) / (sum - sum_error) +
          grid.Spacing(scale * share) + grid.smallest_normal;
      if (std::abs(weights[i] - scale * share) <= limit) continue;
      return WrongRow(row, "gives expert " + std::to_string(expert) + " the weight " +
                               Number(weights[i]) + ", expected " + Number(scale * share) +
                               ", limit " + Number(limit));
    }
    return Ok();
  }

  Status Validate(RefIn logits, RefIn bias, RefIn weights, RefIn experts) const {
    std::vector<bool> chosen(logits.width());
    for (int64_t row = 0; row < logits.rows(); ++row) {
      const Routing routing(*this, logits, bias, row, weights.looseness());
      Status status = MarkChosen(experts, row, chosen);
      if (status.ok()) status = CheckChoice(routing, chosen, row);
      if (status.ok()) status = CheckWeights(routing, weights, experts, row);
      if (!status.ok()) return status;
    }
    return Ok();
  }

  static void CaseSpace(Space& space) {
    space.AddSize("T", {16, 1, 64}).Most(512).Longest(1 << 17).Batch();
    space.AddSize("E", {64, 8, 128, 256, 60}).Least(2).Most(512).Longest(1100);
    space.AddSize("K", {2, 1, 8, 4, 6}).Most(16).Longest(32);
    space.AddModes({"E=256,K=8,groups=8-top_groups=4,sigmoid,bias"});  // DeepSeek-V3
    space.AddOptions({"k={K}"});
    space.AddOptions({"", "sigmoid"});
    space.AddOptions({"", "normalize"});
    space.AddOptions({"", "scale=2.5"});
    space.AddOptions({"", "bias"});
    space.AddOptions({"", "groups=4-top_groups=2", "groups=8-top_groups=3", "groups=2",
                      "groups=3-top_groups=2"});
    space.AddRecipes({"tied", "sharp", "sunken", "low_bias", "constant"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const MoeRoute mixtral{.k = 2, .normalize = true};
    const MoeRoute deepseek{8, true, true, 2.5F, 8, 4};
    for (const char* recipe : {"", "tied", "sharp", "sunken"}) {
      cases.Add({67, 8}, mixtral).Recipe(recipe);
      cases.Add({67, 60}, MoeRoute{4}).Recipe(recipe);
      cases.Add({67, 160}, MoeRoute{6, false, false, 16, 8, 3}).Recipe(recipe);
    }
    for (const char* recipe : {"", "tied", "low_bias"})
      cases.Add({67, 256}, deepseek).With("bias").Recipe(recipe);
    cases.Add({67, 384}, MoeRoute{8, true, true}).With("bias").Recipe("low_bias");
    cases.Add({0, 8}, mixtral);
    cases.Add({16, 64}, MoeRoute{4}).Probe();
    cases.Add({19, 8}, mixtral).Probe();
    cases.Add({128, 128}, MoeRoute{8, false, true}).Timed();  // Qwen3 30B
    cases.Add({128, 256}, deepseek).With("bias").Timed();     // DeepSeek-V3
    TimeOnGpus(cases.Add({8192, 256}, deepseek).With("bias"));
  }
};

}  // namespace

void AddMoeRoute(Registry& registry) { registry.AddOp<MoeRouteDefinition>(); }

}  // namespace assay::reference
