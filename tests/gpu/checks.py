"""assay.check on CUDA tensors, for tools/gpu-check. It exits with 1 if any verdict is unexpected.

Without a GPU it runs on the CPU, through the same kind of workers, and leaves out the streams.
Being a script, it has none of its functions imported by those workers.
"""

import copy
import os
import sys
import time

import torch
from torch import nn
from torch.nn import functional

import assay

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
os.environ["TRITON_INTERPRET"] = str(int(DEVICE == "cpu"))

import triton  # noqa: E402
import triton.language as tl  # noqa: E402


@triton.jit
def normalise_row(x, gain, y, width, stored, epsilon, block: tl.constexpr):
    columns = tl.arange(0, block)
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, mask=columns < width, other=0).to(tl.float32)
    scale = 1 / tl.sqrt(tl.sum(row * row) / width + epsilon)
    gains = tl.load(gain + columns, mask=columns < width).to(tl.float32)
    tl.store(y + places, row * scale * gains, mask=columns < stored)


def in_triton(epsilon=1e-6, unwritten=0):
    def fast_rms(x, gain):
        y, width = torch.empty_like(x), x.shape[1]
        block = triton.next_power_of_2(width)
        normalise_row[(len(x),)](x, gain, y, width, width - unwritten, epsilon, block)
        return y

    return fast_rms


def rms(x, gain):
    return functional.rms_norm(x, gain.shape, gain, eps=1e-6)


def unfused_rms(x, gain):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain


def on_default_stream(x, gain):
    with torch.cuda.stream(torch.cuda.default_stream()):
        return rms(x, gain)


def all_checks():
    """Each check's name, the cause that it must fail with, its arguments and its options."""
    rows = (torch.randn(8, 200, device=DEVICE), torch.randn(200, device=DEVICE))
    halves = tuple(each.bfloat16() for each in rows)
    usual = {} if DEVICE == "cuda" else {"recipes": []}
    once = {"recipes": []}
    yield "triton", None, (in_triton(), rms, halves), usual
    yield "epsilon", "MISMATCH", (in_triton(epsilon=1e-4), rms, rows), once
    yield "gradients", None, (unfused_rms, rms, rows), {"backward": True, **usual}
    if DEVICE == "cuda":
        declared = {"traits": {"default_stream": True}, **once}
        yield "stream", "WRONG_STREAM", (on_default_stream, rms, rows), once
        yield "declared", None, (on_default_stream, rms, rows), declared
    yield "unwritten", "MISMATCH", (in_triton(unwritten=1), rms, rows), once
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.GELU()).to(DEVICE)
    images = (torch.randn(4, 8, 12, 12, device=DEVICE),)
    yield "module", None, (copy.deepcopy(model), model, images), {"backward": True, **once}
    model.append(nn.Dropout())
    fused = (lambda given: torch.optim.AdamW(given, fused=True), torch.optim.AdamW)
    yield "training", None, (model, model, images), {"train": True, "optimizer": fused}


def main():
    torch.manual_seed(0)
    verdicts = []
    for name, cause, arguments, options in all_checks():
        began = time.monotonic()
        try:
            results = assay.check(*arguments, name=name, fork=False, **options)
            text, right = results.text, cause is None
        except assay.CheckFailed as error:
            results, text = error.results, str(error)
            right = {result.cause for result in results if result.fails_run} == {cause}
        right = right and {result.device for result in results} == {DEVICE}
        verdicts.append(right)
        mark = "as expected" if right else "UNEXPECTED"
        print(f"== {name}: {mark}, {time.monotonic() - began:.1f} s\n{text}\n", flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} checks on {DEVICE} gave the expected verdict")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
