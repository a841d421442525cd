"""What checks and the `torch` backend make of PyTorch's settings for a GPU."""

import pytest
import torch
from torch.nn import functional

import assay
from assay import _tf32
from assay._check import gpu_math
from assay._trace import tape


@pytest.fixture(autouse=True)
def usual_settings():
    yield
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.enabled = True


def bits(function, *shapes, dtype=torch.float32, **traits):
    inputs = [torch.ones(shape, dtype=dtype) for shape in shapes]
    recorded = tape.record(lambda *given: [function(*given)], inputs)
    return gpu_math.traits_for(torch, assay.Traits(**traits), recorded).input_bits


@pytest.mark.parametrize(
    "allow",
    [
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_each_way_to_allow_tf32_loosens_products_in_f32_alone(allow):
    assert _tf32.for_cublas(torch, assay.Traits()) == assay.Traits()
    assert bits(torch.mm, (2, 3), (3, 2)) == 24
    allow()
    assert _tf32.for_cublas(torch, assay.Traits()).input_bits == 11
    assert bits(torch.mm, (2, 3), (3, 2)) == 11
    assert bits(torch.mm, (2, 3), (3, 2), input_bits=8) == 8
    assert bits(torch.mm, (2, 3), (3, 2), dtype=torch.bfloat16) == 24
    assert bits(torch.mul, (2, 3), (2, 3)) == 24


def test_cudnn_is_off_unless_it_is_declared():
    shapes = ((1, 2, 4, 4), (2, 2, 3, 3))
    gpu_math.set_up(torch, assay.Traits(uses_cudnn=True))
    assert torch.backends.cudnn.enabled
    assert bits(functional.conv2d, *shapes, uses_cudnn=True) == 11
    gpu_math.set_up(torch, assay.Traits())
    assert not torch.backends.cudnn.enabled
    assert bits(functional.conv2d, *shapes) == 24


def test_a_timed_case_has_cudnn_on_and_limits_for_it():
    def timed(layer, shape):
        recorded = tape.record(lambda x: [layer(x)[0]], [torch.ones(shape)])
        return gpu_math.timed_traits(torch, assay.Traits(), recorded, layer)

    gpu_math.set_up(torch, assay.Traits(), timed=True)
    assert torch.backends.cudnn.enabled
    assert timed(torch.nn.Linear(2, 2), (2, 2)) == assay.Traits()
    for layer in (torch.nn.Conv1d(2, 2, 1), torch.nn.LSTM(2, 2)):
        traits = timed(layer, (2, 2, 2))
        assert (traits.input_bits, traits.deterministic) == (11, False)


def test_attention_over_too_many_batches_is_declined_on_a_gpu():
    from torch._subclasses import FakeTensorMode

    from assay import _registry

    with _registry.collecting():
        from assay._torch.attention import attention
    with FakeTensorMode():
        q = torch.empty(65536, 1, 2, 8, device="cuda")
    with pytest.raises(assay.Unsupported, match="at most 65535 batches"):
        attention(assay.ExtendedAttention(), q, q, q)


def test_the_fused_norm_of_gpus_is_traced_step_by_step():
    def norm(x, gain):
        y, scale = torch.ops.aten._fused_rms_norm(x, [8], gain, 1e-6)
        return [y, *torch.ops.aten._fused_rms_norm_backward(y, x, [8], scale, gain, [True, True])]

    recorded = tape.record(norm, [torch.randn(4, 8), torch.randn(8)])
    assert "OPAQUE" not in {step.kind.name for step in recorded.steps}
