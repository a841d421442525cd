"""A new op and a kernel for it. The reference is all that the op needs for cases and limits."""

import numpy as np

import assay


@assay.op
class SoftCap(assay.Op):
    id = "soft_cap"
    cap: float = 30.0

    def reference(self, x: np.ndarray) -> np.ndarray:
        return self.cap * np.tanh(x / self.cap)


@assay.kernel(SoftCap, "acme")
def soft_cap(x: np.ndarray, cap: float) -> np.ndarray:
    return np.tanh(x * np.float32(1 / cap)) * np.float32(cap)
