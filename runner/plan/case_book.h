// Gets each op's cases from a worker: the standard ones, or the user's in their place.
#ifndef ASSAY_RUNNER_PLAN_CASE_BOOK_H_
#define ASSAY_RUNNER_PLAN_CASE_BOOK_H_

#include <map>
#include <string>
#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

using CaseBook = std::map<std::string, std::vector<proto::Case>>;

// Adds to `notes` the ops that a user's case does not fit. Throws InputError when it fits none.
CaseBook ReadCaseBook(const Catalogue& catalogue, const std::vector<const OpEntry*>& ops,
                      const Options& options, std::vector<std::string>& notes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CASE_BOOK_H_
