"""Traced limits pass right kernels in any formula, and fail wrong ones (model-labelled)."""

import pytest
import torch
import torch.nn.functional as F

import assay

pytestmark = pytest.mark.usefixtures("seeded")
DTYPES = [torch.float32, torch.bfloat16]


def fused(function):
    """All its steps in f32, and one rounding at the end."""
    return lambda *given: function(*(x.float() for x in given)).to(given[0].dtype)


def layer_norm(x, gain, epsilon=1e-5):
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + epsilon) * gain


def library_norm(x, gain):
    return F.layer_norm(x, gain.shape, gain)


def one_pass_norm(x, gain):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * torch.rsqrt((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5) * gain


def normalised(x, shift):
    e = (x - shift).exp()
    return e / e.sum(-1, keepdim=True)


def softmax(x):
    return normalised(x, x.amax(-1, keepdim=True))


def library_softmax(x):
    return x.softmax(-1)


def attention(q, k, v):
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


def product_in_order(accumulator):
    def product(a, b):
        total = torch.zeros(len(a), b.shape[1], dtype=accumulator)
        for column, row in zip(a.t().to(accumulator), b.to(accumulator), strict=True):
            total += column[:, None] * row
        return total.to(a.dtype)

    return product


def two_layers(x, a, b):
    return (x @ a).relu() @ b


def by_im2col(x, weight):
    return (weight.flatten(1) @ F.unfold(x, 3)).unflatten(-1, (6, 6))


def by_fft(x, weight):
    return torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(weight, 128).conj())[..., :65]


def last_argmax(x):
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1)


def scaled(function):
    def wrong(*given):
        error = 2**-6 if given[0].dtype == torch.bfloat16 else 2e-5
        return (function(*given).double() * (1 + error)).to(given[0].dtype)

    return wrong


ROWS, GAIN, HEADS = (8, 128), (128,), (1, 2, 17, 16)
RIGHT = {
    "unfused norm": (layer_norm, library_norm, [ROWS, GAIN], True),
    "fused norm": (fused(layer_norm), layer_norm, [ROWS, GAIN], True),
    "maximum not detached": (softmax, library_softmax, [ROWS], True),
    "log-sum-exp": (fused(lambda x: (x - x.logsumexp(-1, True)).exp()), softmax, [ROWS], False),
    "flash attention": (F.scaled_dot_product_attention, fused(attention), [HEADS] * 3, True),
    "sum in order": (product_in_order(torch.float32), torch.matmul, [(4, 512), (512, 8)], False),
    "tanh by sigmoid": (fused(lambda x: 2 * (2 * x).sigmoid() - 1), torch.tanh, [ROWS], True),
    "kinks": (fused(two_layers), two_layers, [(32, 64), (64, 128), (128, 8)], True),
    "im2col": (by_im2col, F.conv2d, [(2, 4, 8, 8), (6, 4, 3, 3)], True),
    "FFT": (fused(by_fft), F.conv1d, [(4, 1, 128), (1, 1, 64)], False),
    "tied indices": (last_argmax, lambda x: x.argmax(-1), [(64, 256)], False),
    "tied maxima": (lambda x: x.flip(-1).max(-1).values, lambda x: x.amax(-1), [ROWS], True),
}
WRONG = {
    "epsilon": (fused(lambda x, g: layer_norm(x, g, 1e-6)), library_norm, [ROWS, GAIN]),
    "scale": (scaled(library_softmax), library_softmax, [ROWS]),
    "scale of a long sum": (scaled(torch.matmul), torch.matmul, [(16, 512), (512, 16)]),
    "lost term": (lambda x: x[:, :-1].sum(-1), lambda x: x.sum(-1), [(4, 4096)]),
    "no maximum": (fused(lambda x: x.exp() / x.exp().sum(-1, True)), library_softmax, [ROWS]),
    "narrow accumulator": (product_in_order(torch.bfloat16), torch.matmul, [(8, 512), (512, 8)]),
    "sum of tied indices": (
        lambda x: ((x == x.amax(-1, True)) * torch.arange(x.shape[-1])).sum(-1),
        lambda x: x.argmax(-1),
        [ROWS],
    ),
    "maximum that starts at zero": (
        fused(lambda q, k, v: normalised(q @ k.mT / 4, (q @ k.mT / 4).amax(-1, True).relu()) @ v),
        attention,
        [HEADS] * 3,
    ),
    "no soft cap": (
        fused(attention),
        fused(lambda q, k, v: (50 * (q @ k.mT / 200).tanh()).softmax(-1) @ v),
        [HEADS] * 3,
    ),
    "small probabilities": (lambda x: F.threshold(x.softmax(-1), 1e-4, 0), library_softmax, [ROWS]),
}


def examples(shapes, dtype):
    return tuple(torch.randn(shape).to(dtype) for shape in shapes)


def assert_mismatch(*arguments, **options):
    with pytest.raises(assay.CheckFailed, match="MISMATCH"):
        assay.check(*arguments, flags="--max-failures 1", **options)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", RIGHT)
def test_right(name, dtype):
    candidate, reference, shapes, backward = RIGHT[name]
    results = assay.check(candidate, reference, examples(shapes, dtype), backward=backward)
    assert results[0].verdict == "PASS"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", WRONG)
def test_wrong(name, dtype):
    candidate, reference, shapes = WRONG[name]
    assert_mismatch(candidate, reference, examples(shapes, dtype))


def test_a_factorisation_errs_by_a_share_of_its_norm():
    inputs = examples([(12, 8)], torch.float32)
    svdvals = torch.linalg.svdvals
    assay.check(lambda a: svdvals(a.flip(0)), svdvals, inputs, backward=True)


def test_variance_by_cancellation():
    assert_mismatch(one_pass_norm, library_norm, examples([ROWS, GAIN], torch.float32))


def test_narrowed_inputs_need_their_trait():
    def half_product(a, b):
        return a.half().float() @ b.half().float()

    inputs = examples([(16, 64), (64, 16)], torch.float32)
    assert_mismatch(half_product, torch.matmul, inputs)
    assay.check(half_product, torch.matmul, inputs, traits=assay.Traits(input_bits=11))


def test_float64_has_limits_of_its_own():
    inputs = examples([ROWS, GAIN], torch.float64)
    assay.check(layer_norm, library_norm, inputs, backward=True)
    assert_mismatch(fused(layer_norm), library_norm, inputs)


def test_a_reference_in_float64_does_not_tighten_the_limits():
    inputs = examples([ROWS], torch.float32)
    assay.check(softmax, lambda x: x.double().softmax(-1), inputs)


def test_angles_stay_in_f32():
    def rotary(dtype):
        def function(x):
            rates = 1000 ** -torch.linspace(0, 1, x.shape[1])
            angles = torch.arange(len(x)).to(dtype)[:, None] * rates.to(dtype)
            return x * angles.cos().to(x.dtype)

        return function

    inputs = examples([(200, 16)], torch.bfloat16)
    assert_mismatch(rotary(torch.bfloat16), rotary(torch.float32), inputs)


def test_an_op_whose_inputs_are_token_ids(project):
    text = """
        import functools
        import torch

        @functools.cache
        def weights(dtype):
            torch.manual_seed(0)
            return [(torch.randn(48, 48) / 4).bfloat16().to(dtype) for _ in range(13)]

        def model(ids, dtype, layers=12):
            table, *matrices = weights(dtype)
            x = table[ids]
            for matrix in matrices[:layers]:
                wide = x.float()
                x = x + (wide * wide.square().mean(-1, True).rsqrt()).to(dtype).tanh() @ matrix
            return x

        @assay.op
        class Tokens(assay.Op):
            id, shape, default_cases, arrays = "tokens", "N", False, "torch"
            operands = (assay.Input("ids", dtype="i64"), assay.Output("y"))

            def output_shapes(self, ids):
                return [(*ids, 48)]

            def make_inputs(self, maker, ids):
                ids[...] = (maker.uniform(ids.shape) * 48).long()

            def reference(self, ids):
                return model(ids, torch.float64)

        @assay.kernel(Tokens, "right", dtypes=["f32", "bf16"], arrays="torch")
        def right(ids, y):
            y[...] = model(ids, y.dtype)

        @assay.kernel(Tokens, "wrong", dtypes=["f32", "bf16"], arrays="torch")
        def wrong(ids, y):
            y[...] = model(ids, y.dtype, layers=11)
    """
    outcome = project.check(text, "--shape 32")
    assert outcome.verdicts("*/right/*") == {"PASS"}, outcome.text
    assert outcome.verdicts("*/wrong/*") == {"FAIL"}, outcome.text


def test_counts_get_no_noise_and_limits_that_explode_are_weak():
    from assay._trace import limits, tape

    def traced(function, x):
        tracer = limits.Tracer(
            tape.record(lambda x: [function(x)], [x]), [x.dtype], movable=(), native=[function(x)]
        )
        return tracer.allowances(assay.Traits(), closer=False)[0].limit, tracer.exact[0]

    limit, _ = traced(lambda x: x.histc(4).int().cumsum(0).float(), torch.randn(100))
    assert not limit.any()

    def explosive(x):
        third = x / 3
        return x + 1e30 * (third - x / 3).abs()

    x = torch.randn(100)
    limit, exact = traced(explosive, x)
    assert limit.median() > 1e10
    assert torch.equal(exact, x.double())
