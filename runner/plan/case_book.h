// Gets each op's cases from a worker: the standard ones, or the user's in their place.
#ifndef ASSAY_RUNNER_PLAN_CASE_BOOK_H_
#define ASSAY_RUNNER_PLAN_CASE_BOOK_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

using CaseBook = std::map<std::string, std::vector<proto::Case>>;

// Calls `use` on each op in turn, with its cases in the book. That may be on another thread, while
// later ones are read. Adds to `notes` the ops that a user's case does not fit, and throws
// InputError when it fits none.
using CaseUser = std::function<void(const OpEntry&, const std::vector<proto::Case>&)>;
CaseBook ReadCaseBook(const Catalogue& catalogue, const std::vector<const OpEntry*>& ops,
                      const Options& options, std::vector<std::string>& notes, const CaseUser& use);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CASE_BOOK_H_
