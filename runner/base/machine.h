// What this process may use of the machine, container limits included.
#ifndef ASSAY_RUNNER_BASE_MACHINE_H_
#define ASSAY_RUNNER_BASE_MACHINE_H_

namespace assay {

int UsableCores();
double UsableMemoryBytes();

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_MACHINE_H_
