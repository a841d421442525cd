"""Holds references against PyTorch in float64.

One run of `eigen` kernels dumps each case's inputs and its reference's values. The `torch`
backend's functions then get those inputs in float64.
"""

import math

import numpy as np
import pytest
import torch

import assay
from assay import _registry
from assay._kernel import Kernel
from assay._torch import codes

with _registry.collecting() as registered:
    __import__("assay.torch_kernels")

# A share of an output's largest size. One rounding to f32 is 6e-8.
LIMIT = 1e-12

# For each op and dtype, cases as --shape takes them.
CASES = {
    "adamw/f32": [
        "3x37",
        "3x37-faint",
        "3x37-fresh",
        "3x37-lr=0.125-beta1=0.8-beta2=0.95-epsilon=0.001-weight_decay=0.5-step=7-grad_scale=0.3",
    ],
    "attention/f32": [
        "2x4x2x9x13x8-causal-align_end-window_left=3-lse",
        "2x4x2x9x13x8x5-heads_inside-window_left=2-window_right=4",
        "2x4x2x9x13x8-scale=0.3-softcap=3-base2_lse-bias-sinks-lse",
        "1x2x1x13x9x8-causal-align_end-sinks-lse",
    ],
    "attention_backward/f32": [
        "2x4x2x9x13x8-causal",
        "2x4x2x13x9x8x5-scale=0.2-causal-align_end-heads_inside",
        "1x2x1x13x9x8-causal-align_end-softcap=3",
        "1x2x2x9x13x8-window_left=2-window_right=1",
    ],
    "cache_write/f32": ["9x2x8x4-padded", "9x2x8x4x5-heads_outside-k_scale=2-v_scale=2"],
    "cache_write/bf16+f8e4m3": ["9x2x8x4-k_scale-v_scale-large"],
    "conv_backward/f32": [
        "2x4x9x11x6x3x2-strides=2x3-pads=1x0x2x4-dilations=2x1-groups=2-dbias",
        "2x3x6x7x4x3x3-pads=1x1x1x1-only=dx",
        "2x3x6x7x4x3x3-strides=2x2-only=dw",
    ],
    "cross_entropy/f32": [
        "13x37-lse-masked",
        "13x37-reduction=mean-label_smoothing=0.1-class_weights",
        "13x37-reduction=mean-z_loss=0.01",
        "13x37-reduction=sum-ignore_index=0-label_smoothing=0.1-z_loss=0.01-softcap=3-lse",
    ],
    "cross_entropy_backward/f32": [
        "13x37-masked",
        "13x37-reduction=mean-label_smoothing=0.1-class_weights",
        "13x37-reduction=mean-z_loss=0.01",
        "13x37-reduction=sum-ignore_index=0-label_smoothing=0.1-z_loss=0.01-softcap=3",
    ],
    "embedding_backward/f32": ["40x11x5", "2x20x11x5-padding_index=3-runs"],
    "grouped_matmul/f32": ["4x37x5x9", "6x37x5x9-transpose_b-bias-empty"],
    "layer_norm_backward/f32": ["5x37", "2x3x9-epsilon=0.25"],
    "merge_attention/f32": [
        "3x4x2x5-lse-empty",
        "3x4x2x5-base2_lse-plus_inf_empty-lse-empty",
        "2x4x2x5-lse-far_apart",
    ],
    "moe_route/f32": [
        "9x8-k=2-normalize",
        "9x24-k=3-scale=16-groups=4-top_groups=2",
        "9x32-k=4-sigmoid-normalize-scale=2.5-groups=8-top_groups=3-bias-low_bias",
    ],
    "paged_attention/f32": [
        "5x4x2x1x20x8x4-poisoned",
        "5x4x2x3x20x8x4x5-heads_outside-window_left=6-lse-shared",
        "5x4x2x3x20x8x4-softcap=3-base2_lse-k_scale=2-v_scale=2-sinks-lse-empty",
        "3x4x1x2x20x12x4-scale=0.3-causal=false-latent=8-window_right=1",
    ],
    "paged_attention/bf16+f8e4m3": ["3x4x2x2x20x8x4-k_scale-v_scale"],
    "quantize/f32": [
        "5x70",
        "5x70-per_tensor-given_scale",
        "5x70-block=32-scale_rule=up",
        "5x70-block=32-scale_rule=down",
        "131x70-block=16-swizzled-global_scale",
    ],
    "quantize/bf16+i8": ["5x70-block=32-tied", "5x70-zero_point"],
    "quantize/bf16+f4e2m1+f8e8m0": ["5x70-block=32", "5x70-block=32-scale_rule=ocp-tied"],
    "quantize/bf16+f4e2m1+f8e4m3": ["5x70-block=16-global_scale"],
    "quantized_matmul/f32": ["3x5x70-group=32", "3x5x64-group=16-zero-bias-group_index"],
    "rms_norm_backward/f32": ["5x37", "2x3x9-epsilon=0.25-gain_offset=1"],
    "rope/f32": ["2x5x3x8-positions", "2x5x3x8-interleaved-cos=19x3-sin=19x3-positions"],
    "scaled_matmul/f32": ["5x7x40", "5x7x40-a_block=1x16-b_block=4x16-alpha=0.375-bias"],
    "scaled_matmul/i8+bf16": ["5x7x40-a_block=1x0-b_block=1x0-a_zero"],
    "scaled_matmul/f4e2m1+f8e8m0+bf16": ["5x7x64-a_block=1x32-b_block=1x32"],
    "selective_scan/f32": [
        "2x19x4x3x2x5-d-dt_bias-z-state-new_state-long_steps",
        "1x150x2x3x1x5-softplus=false-a=2x1-sequence-new_state",
    ],
    "softmax_backward/f32": ["5x37", "2x3x9-masked"],
    "swiglu_backward/f32": ["5x37", "5x37-large"],
    "top_k/f32": ["5x37-k=4", "5x37-k=9-tie_order=first-tied", "5x37-k=9-tie_order=last-tied"],
}
TESTS = [f"{key.replace('/', '/eigen/')}/{case}" for key, cases in CASES.items() for case in cases]
WIDENED = ("f32", "bf16")


@pytest.fixture(scope="module")
def dumps(shared_project):
    shapes = sorted({test.rpartition("/")[2] for test in TESTS})
    flags = [*(f"--shape {shape}" for shape in shapes), *(f"-k {test}" for test in TESTS)]
    outcome = shared_project.run("--accuracy --dump dumps " + " ".join(flags))
    assert {result["id"] for result in outcome.results} == set(TESTS), outcome.text
    return shared_project.folder / "dumps"


def kernel_for(op_id: str, dtypes: str) -> Kernel:
    """The one whose operands that lack their usual type have just these types."""
    for kernel in registered:
        if isinstance(kernel, Kernel) and (kernel.op.id, kernel.device) == (op_id, "cpu"):
            usual = {operand.name: operand.dtype for operand in kernel.op.operands}
            named = {d.name for name, d in kernel.dtypes.items() if d.name != usual[name]}
            if named == set(dtypes.split("+")):
                return kernel
    raise LookupError(f"the torch backend has no {op_id} in {dtypes}")


def op_of(kernel: Kernel, case: str) -> assay.Op:
    """Real attributes are f32, as the reference gets them."""
    op = kernel.op()
    readers = {
        bool: lambda text: text != "false",
        float: lambda text: float(np.float32(text)),
        tuple: lambda text: tuple(map(int, text.split("x"))),
    }
    given = dict(word.partition("=")[::2] for word in case.split("-"))
    for name, default in vars(op).items():
        if name in given or isinstance(default, float):
            read = readers.get(type(default), type(default))
            setattr(op, name, read(given.get(name, default)))
    return op


def stored(values: torch.Tensor, dtype: str, long_name: str) -> torch.Tensor:
    """As a kernel gets an operand of this type."""
    if dtype == "f4e2m1":
        return codes.to_f4(values)
    return codes.pack(values) if dtype == "u4" else values.to(getattr(torch, long_name))


def compute(kernel: Kernel, op: assay.Op, dumped: dict[str, torch.Tensor]) -> dict:
    """Only the types of codes and of their scales, which are part of the answer, stay narrow."""
    shapes = {name: tuple(values.shape) for name, values in dumped.items()}
    operands = {}
    for operand in (operand for operand in op.operands if operand.name in dumped):
        name, dtype = operand.name, kernel.dtypes[operand.name]
        values = dumped[name].clone()
        if isinstance(operand, assay.Output):
            values.fill_(math.nan if dtype.bits > 4 else 0)
        wide = dtype.name in WIDENED and (op.id, name) != ("quantize", "scale")
        operands[name] = values if wide else stored(values, dtype.name, dtype.long_name)
        if isinstance(operand, assay.Output) and operand.over:
            operands[name] = operands[operand.over]
    if op.id == "layer_norm_backward":  # The dumped ones are rounded to f32.
        x = operands["x"]
        _, mean, rstd = torch.native_layer_norm(x, x.shape[-1:], None, None, op.epsilon)
        operands |= {"mean": mean[..., 0], "rstd": rstd[..., 0]}
    given = {**vars(op), **operands, "op": op}
    given["context"] = assay.Context(1, 0, shapes, assay.Traits())
    returned = kernel.target(**{name: given[name] for name in kernel.parameters if name in given})
    if kernel.returns:
        parts = [returned] if isinstance(returned, torch.Tensor) else returned
        operands |= dict(zip(kernel.returns, parts, strict=True))
    return operands


@pytest.mark.parametrize("test", TESTS)
def test_reference_agrees_with_pytorch_in_float64(dumps, test):
    op_id, _, dtypes, case = test.split("/")
    kernel = kernel_for(op_id, dtypes)
    dumped = {file.stem: torch.from_numpy(np.load(file)) for file in (dumps / test).glob("*.npy")}
    results = compute(kernel, op_of(kernel, case), dumped)
    outputs = [name.removesuffix(".reference") for name in dumped if name.endswith(".reference")]
    assert outputs
    for name in outputs:
        got, expected, dtype = results[name], dumped[f"{name}.reference"], kernel.dtypes[name].name
        if dtype == "f4e2m1":
            got = codes.from_f4(got, expected.shape)
        if op_id == "cache_write" and dtype == "f8e4m3":  # This reference leaves the rounding open.
            expected = expected.to(got.dtype).double()
        size = max(expected[expected.isfinite()].abs().tolist(), default=0)
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=LIMIT * size)
