// What this process may use of the machine, container limits included.
#ifndef ASSAY_RUNNER_BASE_MACHINE_H_
#define ASSAY_RUNNER_BASE_MACHINE_H_

#include <cstddef>
#include <span>

namespace assay {

int UsableCores();
double UsableMemoryBytes();

// Asks for huge pages wherever one fits in private `memory`. The system may not have any.
void PreferHugePages(std::span<std::byte> memory);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_MACHINE_H_
