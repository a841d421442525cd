// Attention's standard cases.
#ifndef ASSAY_REFERENCE_ATTENTION_CASES_H_
#define ASSAY_REFERENCE_ATTENTION_CASES_H_

#include "assay/cases.h"
#include "assay/space.h"

namespace assay::reference {

void AddAttentionCases(CaseList& cases);
void AddAttentionSpace(Space& space);
// Windows, soft caps and the base of lse, which other attention ops have too.
void AddScoreOptions(Space& space);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ATTENTION_CASES_H_
