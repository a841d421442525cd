"""assay --accuracy --plugin rms_norm.py"""

import numpy as np

import assay


@assay.kernel(assay.RmsNorm, "acme.numpy", dtypes=["f32", "f16"])
def rms_norm(x: np.ndarray, gain: np.ndarray, y: np.ndarray, epsilon: float) -> None:
    wide = x.astype(np.float32)
    y[...] = wide / np.sqrt(np.mean(wide * wide, axis=-1, keepdims=True) + epsilon) * gain
