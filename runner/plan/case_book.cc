#include "runner/plan/case_book.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <set>
#include <thread>

#include "assay/abi.h"
#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/glob.h"
#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/plan/quick.h"
#include "runner/plan/suite.h"
#include "runner/plan/variants.h"

namespace assay {
namespace {

proto::CaseSpec SpecOf(const proto::Op& op, const UserCase& user) {
  proto::CaseSpec spec;
  try {
    if (!user.text.empty() || user.inputs.empty()) spec = ParseCase(op, user.text);
    for (const proto::Tensor& input : user.inputs) CheckCapture(op, input);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}: {}", user.origin, op.id(), error.what()));
  }
  spec.mutable_inputs()->Add(user.inputs.begin(), user.inputs.end());
  // The case may be named after its first input, so they go in the op's order.
  std::stable_sort(spec.mutable_inputs()->begin(), spec.mutable_inputs()->end(),
                   [&](const proto::Tensor& a, const proto::Tensor& b) {
                     return IndexOf(op.operands(), a.name()) < IndexOf(op.operands(), b.name());
                   });
  spec.set_flags(kAssayTimed);
  spec.set_origin(user.origin);
  return spec;
}

bool WantsBatches(const Catalogue& catalogue, const OpEntry& op, const Options& options) {
  return std::ranges::any_of(catalogue.kernels(), [&](const KernelEntry& kernel) {
    return kernel.op == op.description.id() && OwesBatchInvariance(kernel, options);
  });
}

std::vector<proto::Case> StandardCases(const OpEntry& op, bool batches, const Options& options,
                                       CaseAsker& asker) {
  std::vector<proto::Case> cases = asker.Listed(op);
  // A command that repeats listed tests should start at once.
  const auto is_listed = [&](const std::string& id) {
    return id.starts_with(op.description.id() + "/") &&
           std::ranges::count(cases, id.substr(id.rfind('/') + 1), &proto::Case::name) > 0;
  };
  const bool all_listed = options.NamesWholeIds() && std::ranges::all_of(options.keep, is_listed);
  if (options.accuracy && (options.case_set >= 2 || batches) && (!all_listed || options.quick)) {
    proto::Draw draw;
    draw.set_origin(proto::GENERATED);
    std::ranges::move(asker.Drawn(op, draw, batches), std::back_inserter(cases));
  }
  KeepAndExplore(op, nullptr, options, asker, cases);
  return cases;
}

// Calls `take` for each op in turn, with its standard cases. Generating them is most of the work of
// planning, so for built-in ops, whose workers start at once, each core does a share.
void ReadStandardCases(const Catalogue& catalogue, const std::vector<const OpEntry*>& ops,
                       const Options& options, CaseAsker& asker,
                       const std::function<void(const OpEntry&, std::vector<proto::Case>)>& take) {
  constexpr int64_t kOpsPerThread = 4;
  const auto built_in = [](const OpEntry* op) { return op->source->built_in; };
  const int64_t count =
      std::min<int64_t>(UsableCores(), std::ranges::count_if(ops, built_in) / kOpsPerThread);
  std::vector<std::packaged_task<std::vector<proto::Case>(CaseAsker&)>> tasks;
  std::vector<std::future<std::vector<proto::Case>>> answers;
  for (const OpEntry* op : ops) {
    tasks.emplace_back([&, op](CaseAsker& any) {
      return StandardCases(*op, WantsBatches(catalogue, *op, options), options, any);
    });
    answers.push_back(tasks.back().get_future());
  }
  std::deque<CaseAsker> askers;
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads;
  while (std::ssize(threads) < count) {
    threads.emplace_back([&, own = &askers.emplace_back(options)](const std::stop_token& stop) {
      for (size_t i = next++; i < ops.size() && !stop.stop_requested(); i = next++) {
        if (built_in(ops[i])) tasks[i](*own);
      }
    });
  }
  for (size_t i = 0; i < ops.size(); ++i) {
    if (threads.empty() || !built_in(ops[i])) tasks[i](asker);
    take(*ops[i], answers[i].get());
  }
  threads.clear();
  for (CaseAsker& own : askers) asker.TakeSpaces(own);
}

void CheckOpExists(const Catalogue& catalogue, const UserCase& user) {
  if (user.op.empty() || !user.op_required || catalogue.ops().contains(user.op)) return;
  throw InputError(user.origin + ": " + catalogue.NoSuchOp(user.op));
}

// If a standard case has the same name it is kept instead, unless only some kernels get it or it is
// a generated one.
void AddUserCase(proto::Case instance, std::set<std::string>& names,
                 std::vector<proto::Case>& cases) {
  if (names.insert(instance.name()).second) return cases.push_back(std::move(instance));
  proto::Case& same = *std::ranges::find(cases, instance.name(), &proto::Case::name);
  if (same.origin() != proto::NAMED) *instance.mutable_previous_cases() = same.previous_cases();
  if ((same.flags() & (kAssayGpuOnly | kAssayCostly)) != 0 || same.origin() != proto::NAMED)
    same = std::move(instance);
}

}  // namespace

bool IsOfLaterSet(const proto::Case& instance, bool user_op, const Options& options) {
  const bool shared =
      instance.origin() != proto::NAMED ||
      ((instance.flags() & kAssayIfValid) != 0 && instance.since() <= kLatestCaseSet);
  // Batch invariance is tested only for those who ask, so no pin keeps it out.
  return (shared || !user_op) && instance.since() > options.case_set && !instance.only_batches();
}

void KeepAndExplore(const OpEntry& op, const proto::Space* space, const Options& options,
                    CaseAsker& asker, std::vector<proto::Case>& cases) {
  std::erase_if(cases, [&](const proto::Case& instance) {
    return IsOfLaterSet(instance, !op.source->built_in, options) ||
           ((instance.flags() & kAssayOnRequest) != 0 && !options.huge);
  });
  if (options.quick) KeepQuickCases(options, cases);
  if (options.explore == 0) return;
  std::set<std::string> names;
  for (const proto::Case& instance : cases) names.insert(instance.name());
  proto::Draw draw;
  draw.set_origin(proto::EXPLORED);
  draw.set_seed(options.seed);
  // Some will be standard cases again.
  draw.set_count(options.explore + options.explore / 4 + 16);
  if (space != nullptr) *draw.mutable_space() = *space;
  const size_t end = cases.size() + options.explore;
  for (proto::Case& instance : asker.Drawn(op, draw, false)) {
    if (cases.size() < end && !names.contains(instance.name()))
      cases.push_back(std::move(instance));
  }
}

CaseBook ReadCaseBook(const Catalogue& catalogue, const std::vector<const OpEntry*>& ops,
                      const Options& options, CaseAsker& asker, std::vector<std::string>& notes,
                      const CaseUser& use) {
  CaseBook book;
  std::map<std::string, std::set<std::string>> names;
  const auto take = [&](const OpEntry& op, std::vector<proto::Case> standard) {
    const std::vector<proto::Case>& cases = book[op.description.id()] = std::move(standard);
    if (options.user_cases.empty()) return use(op, cases);
    for (const proto::Case& instance : cases) names[op.description.id()].insert(instance.name());
  };
  if (options.user_cases.empty() || options.standard_cases)
    ReadStandardCases(catalogue, ops, options, asker, take);
  if (options.user_cases.empty()) return book;
  for (const UserCase& user : options.user_cases) {
    CheckOpExists(catalogue, user);
    std::vector<std::string> unfit;
    std::string first_error;
    bool fits = false;
    for (const OpEntry* op : ops) {
      const std::string& id = op->description.id();
      if (!user.op.empty() && user.op != id) continue;
      try {
        proto::Case instance =
            asker.Named(*op, SpecOf(op->description, user), WantsBatches(catalogue, *op, options));
        AddUserCase(std::move(instance), names[id], book[id]);
        fits = true;
      } catch (const InputError& error) {
        if (unfit.empty()) first_error = error.what();
        unfit.push_back(id);
      }
    }
    if (unfit.empty()) continue;
    // A command that names one test, and an old build, may lack the op that a --shape was for.
    const bool narrowed = !std::ranges::all_of(options.keep, HasWildcard);
    if (!fits &&
        !(user.op.empty() && (!user.op_required || (narrowed && options.user_cases.size() > 1))))
      throw InputError(first_error +
                       (unfit.size() > 1 ? "\nIt fits no other selected op either." : ""));
    notes.push_back(fmt::format("{} does not fit {}", user.origin, fmt::join(unfit, ", ")));
  }
  for (const OpEntry* op : ops) use(*op, book[op->description.id()]);
  return book;
}

}  // namespace assay
