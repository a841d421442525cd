// Asks for cases. An op's definition lives in a plugin, so this keeps one worker for each plugin
// that defines ops. Every function may throw InputError.
#ifndef ASSAY_RUNNER_PLAN_CASE_ASKER_H_
#define ASSAY_RUNNER_PLAN_CASE_ASKER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

class CaseAsker {
 public:
  // Borrows `options`.
  explicit CaseAsker(const Options& options) : options_(options) {}

  std::vector<proto::Case> Listed(const OpEntry& op);
  // For these two, `batches` asks for what a test of batch invariance needs too.
  proto::Case Named(const OpEntry& op, const proto::CaseSpec& spec, bool batches);
  std::vector<proto::Case> Drawn(const OpEntry& op, const proto::Draw& draw, bool batches);
  // Nothing if the op rejects it.
  std::optional<proto::Case> IfValid(const OpEntry& op, proto::CaseSpec spec);

  // The op's own space, or null if nothing has been drawn from it.
  const proto::Space* SpaceOf(const OpEntry& op) const;
  // Takes over the spaces that `other` has learnt.
  void TakeSpaces(CaseAsker& other) { spaces_.merge(other.spaces_); }

 private:
  std::vector<proto::Case> Ask(const OpEntry& op, proto::CasesRequest cases);

  const Options& options_;
  Exchange exchange_;
  std::map<const Source*, LoadedWorker> workers_;
  std::map<const OpEntry*, proto::Space> spaces_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CASE_ASKER_H_
