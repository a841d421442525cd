#include "runner/cli/bisect/bisection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/cli/bisect/symptom.h"
#include "runner/report/escape.h"
#include "runner/results/result_file.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Words = Checkouts::Words;

// A culprit's slowdown differs from the whole by less than this, if it is the only one.
constexpr double kUsualShare = 0.7;

void Say(const std::string& line) { std::cout << WithoutLogCommands(line + "\n") << std::flush; }

// A commit's run against the old checkout, or why there is none.
struct CommitRun {
  proto::Results results;
  std::string failure = {};
};

class Bisection {
 public:
  Bisection(const Checkouts& checkouts, std::string good, std::string bad, Words flags)
      : checkouts_(checkouts),
        good_(std::move(good)),
        bad_(std::move(bad)),
        flags_(std::move(flags)) {}

  bool Run() {
    if (const std::string failure = BuildOld(good_); !failure.empty())
      throw InputError(fmt::format("the good commit, {}, {}", checkouts_.Describe(good_), failure));
    const CommitRun first = RunAt(bad_, flags_);
    if (!first.failure.empty()) {
      throw InputError(
          fmt::format("the bad commit, {}, {}", checkouts_.Describe(bad_), first.failure));
    }
    const std::optional<Symptom> symptom = Symptom::WorstIn(first.results);
    if (!symptom) return ExplainNoSymptom(first.results);
    Say(fmt::format("Following {}\n  {}\n", OneLine(symptom->id()), OneLine(symptom->message())));
    if (symptom->is_absolute() && Try(good_, *symptom).word != "good") {
      Say("\nNot found: the good commit does not meet that gate either.");
      return false;
    }
    const Words suspects = Search(*symptom);
    if (suspects.size() == 1) return Confirm(suspects[0], *symptom, first.results);
    Say(fmt::format("\nNot found: commits were skipped, so it is one of these {}:",
                    suspects.size()));
    for (const std::string& commit : suspects) Say("  " + checkouts_.Describe(commit));
    return false;
  }

 private:
  std::string BuildOld(const std::string& commit) const {
    checkouts_.CheckOut(checkouts_.old_folder(), commit);
    return checkouts_.Build(checkouts_.old_folder());
  }

  CommitRun RunAt(const std::string& commit, const Words& flags) const {
    const fs::path folder = checkouts_.new_folder();
    checkouts_.CheckOut(folder, commit);
    if (std::string failure = checkouts_.Build(folder); !failure.empty()) return {{}, failure};
    const fs::path file = checkouts_.store() / "results.json";
    fs::remove(file);
    Words command = Checkouts::GateCommand(checkouts_.old_folder(), folder);
    command.insert(command.end(), {"--json", file, "--no-diagnosis"});
    command.insert(command.end(), flags.begin(), flags.end());
    const ShellRun run = checkouts_.RunIn(folder, command);
    if (run.exit_status == 0 || run.exit_status == 1) return {ReadResults(file)};
    return {{}, "cannot be tested:" + EndOfOutput(run)};
  }

  static bool ExplainNoSymptom(const proto::Results& run) {
    const auto unsettled =
        std::ranges::count(run.results(), proto::INCONCLUSIVE,
                           [](const auto& each) { return each.timing().verdict(); });
    Say(fmt::format("Not found: in {}, the bad commit is no worse than the good one{}.",
                    Count(run.results_size(), "test"),
                    unsettled > 0
                        ? fmt::format(", though {} stayed unsettled; give a --time-budget",
                                      Count(unsettled, "time"))
                        : ""));
    for (const proto::Gap& gap : run.gaps()) Say("  unchecked: " + OneLine(gap.message()));
    return false;
  }

  // An unsettled time gets one more run.
  Step Try(const std::string& commit, const Symptom& symptom) const {
    Step step;
    for (int attempt = 0; attempt < 2 && (attempt == 0 || step.unsettled); ++attempt) {
      const CommitRun run = RunAt(commit, symptom.Narrow(flags_));
      const Words lines = Split(run.failure, '\n');
      step =
          lines.empty()
              ? symptom.Read(run.results)
              : Step{"skip", "it " + OneLine(lines[0].ends_with(':') ? lines[0] + " " + lines.back()
                                                                     : lines[0],
                                             160)};
    }
    Say(fmt::format("{:4}  {}{}", step.word, checkouts_.Describe(commit),
                    step.why.empty() ? "" : "  (" + step.why + ")"));
    return step;
  }

  // Returns the commits that may be the first bad one, newest first.
  Words Search(const Symptom& symptom) const {
    const fs::path folder = checkouts_.new_folder();
    // It ends with a status that is not 0 when only skipped commits are left.
    const auto bisect = [&](Words words) {
      words.insert(words.begin(), {"git", "bisect"});
      return checkouts_.RunIn(folder, words);
    };
    if (const ShellRun start = bisect({"start", "--no-checkout", bad_, good_});
        start.exit_status != 0)
      throw InputError("`git bisect start` " + start.failure + EndOfOutput(start));
    std::set<std::string> tried = {good_, bad_};
    while (true) {
      const std::string commit = checkouts_.Git(folder, {"rev-parse", "BISECT_HEAD"});
      if (!tried.insert(commit).second) break;
      bisect({Try(commit, symptom).word, commit});
    }
    const Words suspects = Split(checkouts_.Git(folder, {"rev-list", "refs/bisect/bad", "--not",
                                                         "--glob=refs/bisect/good-*"}),
                                 '\n');
    bisect({"reset"});
    return suspects;
  }

  // A step that noise decided wrongly, or a slowdown that grew bit by bit, ends here.
  bool Confirm(const std::string& culprit, const Symptom& symptom,
               const proto::Results& first) const {
    const std::string parent = checkouts_.Resolve(culprit + "^");
    Say("\nAgainst its parent, " + checkouts_.Describe(parent) + ":");
    const std::string failure = BuildOld(parent);
    if (!failure.empty()) Say("The parent " + failure);
    const Step step = failure.empty() ? Try(culprit, symptom) : Step();
    if (step.word != "bad") {
      Say(
          fmt::format("\nNot confirmed: the search ended at {}, which is not that much worse than "
                      "its parent. The change may be spread over several commits.",
                      checkouts_.Describe(culprit)));
      return false;
    }
    Say(fmt::format("\n{} is the first bad commit\n  {}\n  It made {} {}.", culprit,
                    checkouts_.Describe(culprit), OneLine(symptom.id()),
                    symptom.is_slowdown() ? "slower" : "fail"));
    if (symptom.is_slowdown() && !symptom.is_absolute())
      SayWhatIsLeft(culprit, step.ratio, symptom.ratio());
    const int64_t others = std::ranges::count(first.results(), true, &proto::Result::fails_run) - 1;
    if (others > 0) {
      Say(fmt::format("  The bad commit fails {} too, perhaps for another reason; -k chooses one.",
                      Count(others, "other test")));
    }
    return true;
  }

  // The first commit that is slower need not be the one whose slowdown the bad commit has.
  void SayWhatIsLeft(const std::string& culprit, double own, double whole) const {
    const double share = std::log(own) / std::log(whole);
    if (share > kUsualShare && share < 1 / kUsualShare) return;
    Say(fmt::format("  Its change is {}, and that of the bad commit is {}.", ChangeText(own),
                    ChangeText(whole)));
    Say(share < 1 ? fmt::format("  Other commits add the rest. Search the later ones with: assay "
                                "bisect {:.12} {:.12}",
                                culprit, bad_)
                  : "  A later commit takes some of it back. If that is a revert, another commit "
                    "is the cause: search from the revert on.");
  }

  const Checkouts& checkouts_;
  std::string good_;
  std::string bad_;
  Words flags_;
};

}  // namespace

bool FindCulprit(const Checkouts& checkouts, const std::string& good, const std::string& bad,
                 const std::vector<std::string>& flags) {
  const Words is_before = {"git", "merge-base", "--is-ancestor", good, bad};
  if (good == bad || checkouts.RunIn(checkouts.top(), is_before).exit_status != 0) {
    throw InputError(fmt::format(
        "expected the good commit to come before the bad one, and {} is no ancestor of {}; `git "
        "merge-base` finds one",
        checkouts.Describe(good), checkouts.Describe(bad)));
  }
  return Bisection(checkouts, good, bad, flags).Run();
}

}  // namespace assay
