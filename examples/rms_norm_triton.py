"""A Triton kernel, for a GPU or for Triton's interpreter on a CPU.

assay --accuracy --performance --plugin rms_norm_triton.py --relative-to torch
TRITON_INTERPRET=1 assay --accuracy --plugin rms_norm_triton.py --shape 33x768
"""

import os

import torch
import triton
import triton.language as tl

import assay

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@triton.jit
def normalise_row(
    x: tl.tensor,
    gain: tl.tensor,
    y: tl.tensor,
    width: tl.tensor,
    epsilon: tl.tensor,
    block: tl.constexpr,
) -> None:
    start = tl.program_id(0).to(tl.int64) * width
    columns = tl.arange(0, block)
    inside = columns < width
    row = tl.load(x + start + columns, mask=inside, other=0).to(tl.float32)
    scale = 1 / tl.sqrt(tl.sum(row * row) / width + epsilon)
    gains = tl.load(gain + columns, mask=inside).to(tl.float32)
    tl.store(y + start + columns, row * scale * gains, mask=inside)


@assay.kernel(
    assay.RmsNorm,
    "acme.triton",
    device="cpu" if INTERPRETED else "cuda",
    dtypes=["f32", "f16", "bf16"],
)
def rms_norm(x: torch.Tensor, gain: torch.Tensor, y: torch.Tensor, epsilon: float) -> None:
    width = x.shape[-1]
    if width > 16384:
        raise assay.Unsupported("a row must fit one block")
    if rows := x.numel() // width:
        normalise_row[(rows,)](x, gain, y, width, epsilon, triton.next_power_of_2(width))
