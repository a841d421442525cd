#include "runner/measure/timing/gate.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace assay {
namespace {

constexpr double kLeastExtraSeconds = 20;

auto SeatsOf(const Duel& duel) {
  return std::tuple(duel.role, duel.mine.contender->seat(),
                    duel.other.contender ? duel.other.contender->seat() : Contender::Seat{});
}

}  // namespace

void RunDuels(std::vector<Duel*> duels, Venue& venue, double budget_seconds,
              const std::function<void(const Duel&)>& finished) {
  std::ranges::stable_sort(duels, {}, [](const Duel* duel) { return SeatsOf(*duel); });
  Budget budget(budget_seconds, kLeastExtraSeconds);
  while (!duels.empty()) {
    std::vector<Duel*> served;
    std::optional<Pair> pair;
    for (Duel* duel : duels) {
      const Need need = duel->mine.able() ? duel->need(*duel) : Need::kNothing;
      if (!budget.Allows(need)) {
        finished(*duel);
        continue;
      }
      if (served.empty() || SeatsOf(*served.back()) != SeatsOf(*duel)) pair.emplace(venue);
      pair->Meet(*duel);
      budget.Served(need);
      served.push_back(duel);
    }
    duels = std::move(served);
  }
}

}  // namespace assay
