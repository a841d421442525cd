#include "runner/plan/case_asker.h"

#include <fmt/core.h>

#include "assay/abi.h"
#include "runner/base/error.h"

namespace assay {

std::vector<proto::Case> CaseAsker::Listed(const OpEntry& op) { return Ask(op, {}); }

proto::Case CaseAsker::Named(const OpEntry& op, const proto::CaseSpec& spec, bool batches) {
  proto::CasesRequest request;
  *request.add_specs() = spec;
  request.set_batches(batches);
  return Ask(op, std::move(request)).at(0);
}

std::vector<proto::Case> CaseAsker::Drawn(const OpEntry& op, const proto::Draw& draw,
                                          bool batches) {
  proto::CasesRequest request;
  *request.mutable_draw() = draw;
  request.set_batches(batches);
  return Ask(op, std::move(request));
}

std::optional<proto::Case> CaseAsker::IfValid(const OpEntry& op, proto::CaseSpec spec) {
  spec.set_flags(kAssayIfValid);
  proto::CasesRequest request;
  *request.add_specs() = std::move(spec);
  std::vector<proto::Case> cases = Ask(op, std::move(request));
  return cases.empty() ? std::nullopt : std::optional(std::move(cases[0]));
}

const proto::Space* CaseAsker::SpaceOf(const OpEntry& op) const {
  const auto found = spaces_.find(&op);
  return found == spaces_.end() ? nullptr : &found->second;
}

std::vector<proto::Case> CaseAsker::Ask(const OpEntry& op, proto::CasesRequest cases) {
  proto::Request request;
  cases.set_op(op.description.id());
  *request.mutable_cases() = std::move(cases);
  if (!workers_.contains(op.source))
    workers_.try_emplace(op.source, op.source->Untimed(), exchange_, options_);
  proto::Reply reply = workers_.at(op.source).Ask(request);
  if (!reply.has_fault()) {
    if (reply.has_space() && !request.cases().draw().has_space()) spaces_[&op] = reply.space();
    return {std::make_move_iterator(reply.mutable_cases()->begin()),
            std::make_move_iterator(reply.mutable_cases()->end())};
  }
  if (reply.fault().cause() == proto::NONE) throw InputError(reply.fault().message());
  workers_.erase(op.source);
  throw InputError(fmt::format("op `{}`: while working out shapes, it {}", op.description.id(),
                               reply.fault().message()));
}

}  // namespace assay
