// Collects the cases of each selected op. Those are its standard ones, listed and generated, and
// those from --shape and suite files.
#ifndef ASSAY_RUNNER_PLAN_CASE_BOOK_H_
#define ASSAY_RUNNER_PLAN_CASE_BOOK_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runner/plan/case_asker.h"

namespace assay {

// The cases of each op, by the op's id.
using CaseBook = std::map<std::string, std::vector<proto::Case>>;
using CaseUser = std::function<void(const OpEntry&, const std::vector<proto::Case>&)>;

// Calls `use` for each op in turn, with its cases as they lie in the book. Other threads may read
// the cases of later ops meanwhile. If a user's case does not fit some of the ops it adds a note,
// and if it fits none it throws InputError.
CaseBook ReadCaseBook(const Catalogue& catalogue, const std::vector<const OpEntry*>& ops,
                      const Options& options, CaseAsker& asker, std::vector<std::string>& notes,
                      const CaseUser& use);

// Removes the standard cases that the options leave out, and adds those of --explore. These come
// from `space`, or from the op's own if that is null.
void KeepAndExplore(const OpEntry& op, const proto::Space* space, const Options& options,
                    CaseAsker& asker, std::vector<proto::Case>& cases);

// Whether a case is newer than the run's case set. Of a user's op, only the shared cases can be.
bool IsOfLaterSet(const proto::Case& instance, bool user_op, const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CASE_BOOK_H_
