"""Limits that a wrong answer cannot pass: loose traits, weak cases, estimates and validators."""

import itertools

import numpy as np
import pytest

PRODUCTS = """
def add(name, traits, factor):
    @assay.kernel(assay.MatMul, name, traits=assay.Traits(**traits))
    def _(a, b):
        return a @ b * np.float32(factor)

    @assay.kernel(assay.RmsNorm, name, traits=assay.Traits(**traits))
    def _(x, gain, epsilon):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * gain * np.float32(factor)
"""
LOOSE = [
    {"accumulator_bits": 11},
    {"accumulator_bits": 8, "truncated_sums": True},
    {"accumulator_bits": 8, "input_bits": 8, "approximate_math": True},
]


@pytest.mark.parametrize("case", ["matmul 32x32x4096", "rms_norm 8x4096-outliers", "captured"])
def test_no_trait_passes_zeros_or_ten_percent(project, case):
    kernels = PRODUCTS
    for (i, traits), factor in itertools.product(enumerate(LOOSE), (1, 0, 0.9, 1.1)):
        label = "right" if factor == 1 else "wrong"
        kernels += f"add('{label}.{i}_{factor}', {traits}, {factor})\n"
    if case == "captured":
        random = np.random.default_rng(0)
        np.save(project.folder / "a.npy", random.standard_t(3, (16, 4096)))
        np.save(project.folder / "b.npy", random.normal(size=(4096, 24)))
        inputs = 'input { name: "a" file: "a.npy" } input { name: "b" file: "b.npy" }'
        project.write("suite.txtpb", f'version: 1 case {{ op: "matmul" {inputs} }}')
        flags = "--suite suite.txtpb -k 'matmul/*.*_*/*a=*'"
    else:
        flags = "-k '{}/*.*_*' --shape {}".format(*case.split())
    outcome = project.check(kernels, flags)
    assert outcome.verdicts("*/right.*") == {"PASS"}, outcome.text
    assert [result["cause"] for result in outcome.matching("*/wrong.*")] == ["MISMATCH"] * 9


def test_only_a_tolerance_allows_more_and_then_the_case_is_weak(project):
    kernels = PRODUCTS + "add('acme', {'accumulator_bits': 8}, 1.1)"
    flags = "-k 'matmul/acme/*' --shape 32x32x4096"
    assert "only a tolerance entry" in project.check(kernels, flags).only()["message"]
    project.write(
        "skiplists/acme.txtpb", 'version: 1 tolerance { test: "*" rtol: 0.2 reason: "rough" }'
    )
    outcome = project.check(kernels, flags)
    assert (outcome.status, outcome.only()["cause"]) == (0, "WEAK"), outcome.text


def test_a_sum_that_cancels_is_inconclusive_and_fails_under_strict(project):
    x = np.tile([1e6, -1e6], (4, 500))
    x[:, 0] += 1
    np.save(project.folder / "x.npy", x)
    project.write(
        "suite.txtpb", 'version: 1 case { op: "reduce_sum" input { name: "x" file: "x.npy" } }'
    )
    kernel = "assay.kernel(assay.ReduceSum, 'acme')(lambda x: 0 * x[:, :1])"
    flags = "--suite suite.txtpb -k '*/acme/*x=*' --markdown report.md"
    outcome = project.check(kernel, flags)
    assert (outcome.status, outcome.only()["verdict"]) == (0, "INCONCLUSIVE"), outcome.text
    assert outcome.only()["cause"] == "WEAK"
    assert outcome.only()["accuracy"]["outputs"][0]["max_abs_error"] == 1
    assert "INCONCLUSIVE" in (project.folder / "report.md").read_text().splitlines()[0]
    strict = project.check(kernel, flags + " --strict")
    assert strict.status == 1
    assert strict.only()["repro"].endswith("--strict")


def test_long_attention_is_not_weak(project):
    outcome = project.run(
        "--accuracy --strict -k 'attention/fused/bf16/*' --shape 1x1x1x2x131072x64"
    )
    assert outcome.verdicts() == {"PASS"}, outcome.text
    # What the statistics leave unused shows how small an error they would catch.
    assert outcome.only()["accuracy"]["outputs"][0]["rms_ratio"] > 0.05


HINTED = """
from math import erf

@assay.kernel(assay.Gelu, "always_erf")
def _(x):
    return x / 2 * (1 + np.vectorize(erf)(x / np.sqrt(2))).astype(np.float32)

@assay.kernel(assay.Tanh, "drops_nan")
def _(x):
    return np.tanh(np.nan_to_num(x))

@assay.kernel(assay.Softmax, "uniform_when_masked")
def _(x):
    x = np.maximum(x, np.float32(-1e30))
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

@assay.kernel(assay.MatMul, "casts")
def _(a, b):
    return a.astype(np.float16).astype(np.float32) @ b.astype(np.float16).astype(np.float32)

@assay.kernel(assay.Sigmoid, "rough")
def _(x):
    return (1 / (1 + np.exp(-x))).astype(np.float16).astype(np.float32)

@assay.kernel(assay.Silu, "scaled")
def _(x):
    return x / (1 + np.exp(-x)) * np.float32(1.001)
"""


@pytest.mark.parametrize(
    ("kernel", "shape", "hint"),
    [
        ("always_erf", "8x64-tanh_form", "it is the right answer for `tanh_form` = false"),
        ("drops_nan", "8x64-nan", "it is the right answer if a NaN counts as 0"),
        ("uniform_when_masked", "8x64-masked", "at the first the op accepts 0 or nan"),
        ("casts", "8x8x64", "inputs cut to 11 bits, which `input_bits = 11` declares"),
        ("rough", "8x64", "the trait `approximate_math` or `input_bits = 11` admits this error"),
        ("scaled", "8x64", "off by a constant factor of 1.001"),
    ],
)
def test_a_message_ends_with_the_convention_or_the_trait(project, kernel, shape, hint):
    outcome = project.check(HINTED, f"-k '*/{kernel}/*' --shape {shape}")
    assert outcome.only()["message"].endswith(hint)


def new_op(reference, kernel, output="assay.Output('y')", shape="x", inputs="x"):
    operands = "".join(f'assay.Input("{name}"), ' for name in inputs.split(", "))
    return f"""
@assay.op
class New(assay.Op):
    id = "new"
    operands = ({operands}{output})
    def output_shapes(self, {inputs}): return [{shape}]
    def reference(self, {inputs}): return {reference}

@assay.kernel(New, "acme")
def _({inputs}): return {kernel}
"""


COUNT = {"output": "assay.Output('y', dtype='i64')", "shape": "x[:1]"}
IN_ORDER = "x.cumsum(-1)[:, -1:] / np.float32(x.shape[1])"
SCALE = "1 / np.sqrt(((x - {}) ** 2).mean(-1, keepdims=True) + 1e-5) + 0 * x"
CENTRED_AT_B = "(x - x.mean(-1)[:, None]) * 316 + b[0]"
LAST = "x.shape[1] - 1 - x[:, ::-1].argmax(-1)"


@pytest.mark.parametrize(
    ("op", "shape", "verdict"),
    [
        # The formula cancels, and for x above 9 so far that small steps do not show it.
        (new_op("1 - np.tanh(x) ** 2", "1 - np.tanh(x) ** 2"), "6x2048-rising", "PASS"),
        (new_op("np.logaddexp(x, 0)", "np.log(1 + np.exp(x))"), "6x2048-falling", "PASS"),
        (new_op("x.cumsum(-1)", "x.cumsum(-1)"), "6x8256-constant", "PASS"),
        (new_op("np.round(x / 6 * 9)", "np.round(x * (9 / 6.0000005))"), "9x37-integers", "PASS"),
        (new_op("np.round(x * 9)", "np.trunc(x * 9)"), "9x37", "FAIL"),
        (new_op("x.argmax(-1)", LAST, **COUNT), "9x37-constant", "PASS"),
        (new_op("assay.Answer(x.argmax(-1), exact=True)", LAST, **COUNT), "9x37-constant", "FAIL"),
        (new_op("(x > 1).sum(-1)", "(x >= 1).sum(-1)", **COUNT), "9x37-integers", "PASS"),
        (new_op("(x > 0).sum(-1)", "(x >= 0).sum(-1)", **COUNT), "9x37-integers", "FAIL"),
        (new_op("x.argmax(-1)", "x.argmax(-1) + 1", **COUNT), "4x32000", "FAIL"),
        # The error of a constant row's mean shows only in its square.
        (
            new_op(SCALE.format("x.mean(-1)[:, None]"), SCALE.format(IN_ORDER)),
            "6x8256-constant",
            "PASS",
        ),
        # The answer is zero by an identity, which the kernel's formula keeps only roughly.
        (
            new_op("x - x.mean(-1)[:, None]", "x * 77 / 7 / 11 - x.mean(-1)[:, None]"),
            "65x1",
            "PASS",
        ),
        (new_op("x - x.mean(-1)[:, None]", "x / 100"), "65x1", "FAIL"),
        # The same under a bias, which a folded formula rounds alike in every row.
        (new_op(CENTRED_AT_B, "x * 316 + (b[0] - x * 316)", inputs="x, b"), "4099x1", "PASS"),
        (new_op(CENTRED_AT_B, "x / 100 + b[0]", inputs="x, b"), "4099x1", "FAIL"),
        # An input that is not read cancels nothing.
        (new_op("b", "b + np.float32(1e-5)", inputs="x, b"), "4099x1", "FAIL"),
        # One element strays beyond its limit, by little or by much.
        (new_op("x", "x * np.where(x == x.max(), np.float32(1.00001), 1)"), "9x512-large", "PASS"),
        (new_op("x", "x * np.where(x == x.max(), np.float32(1.0001), 1)"), "9x512-large", "FAIL"),
        (new_op("x", "x * np.where(x == x.max(), np.float32(1.00001), 1)"), "9x512", "FAIL"),
    ],
    ids=range(19),
)
def test_estimated_limits(project, op, shape, verdict):
    outcome = project.check(op, f"--shape {shape}")
    assert outcome.only()["verdict"] == verdict, outcome.text


def test_an_attribute_may_be_rounded_to_f32(project):
    op = """
        @assay.op
        class Decay(assay.Op):
            id = "decay"
            beta: float = 0.999
            operands = (assay.Input("x"), assay.Output("y"))
            def reference(self, x): return (1 - self.beta) * x

        assay.kernel(Decay, "right")(lambda x, beta: (1 - np.float32(beta)) * x)
        assay.kernel(Decay, "wrong")(lambda x, beta: np.float32(1 - beta) / np.float32(beta) * x)
    """
    outcome = project.check(op)
    assert (outcome.verdicts("*/right/*"), outcome.verdicts("*/wrong/*")) == ({"PASS"}, {"FAIL"})


POSITIONS = """
@assay.op
class Turn(assay.Op):
    id = "turn"
    operands = (assay.Input("x"), assay.Input("at", dtype="i64"), assay.Output("y"))
    def input_shapes(self, dims): return dims, (dims[0], 1)
    def make_inputs(self, maker, x, at): at[...] = np.floor(maker.uniform(at.shape) * 8192)
    def reference(self, x, at): return turn(x, at, np.float64)

def turn(x, at, dtype):
    speeds = (1e-4 ** (np.arange(x.shape[1]) / x.shape[1])).astype(dtype)
    return x * np.cos(at.astype(x.dtype) * speeds)

assay.kernel(Turn, "right")(lambda x, at: turn(x, at, np.float32))
assay.kernel(Turn, "wrong")(lambda x, at: turn(x, at, np.float16))

@assay.op
class Pick(Turn):
    id = "pick"
    def output_shapes(self, x, at): return [at]
    def reference(self, x, at): return np.take_along_axis(x, at, -1)

assay.kernel(Pick, "right")(lambda x, at: np.take_along_axis(x, at, -1))
assay.kernel(Pick, "wrong")(lambda x, at: np.take_along_axis(x, at, -1) * np.float32(1.0001))
"""


def test_a_position_may_be_rounded_and_an_index_loosens_nothing(project):
    outcome = project.check(POSITIONS, "--shape 8x8192")
    assert [result["verdict"] for result in outcome.matching("*/right/*")] == ["PASS"] * 2
    assert [result["verdict"] for result in outcome.matching("*/wrong/*")] == ["FAIL"] * 2


GRADIENT = """
def gradient(q, k, v, dy, stored=None, share=1):
    scores = q @ k.T / 8 + np.triu(np.full((len(q),) * 2, -np.inf, q.dtype), 1)
    p = np.exp(scores - scores.max(-1, keepdims=True))
    p /= p.sum(-1, keepdims=True)
    dp = dy @ v.T
    terms = p * dp if stored is None else dy * (p @ v).astype(stored)
    return p * (dp - share * terms.sum(-1, keepdims=True)) @ k / 8

@assay.op
class Gradient(assay.Op):
    id = "gradient"
    operands = (*map(assay.Input, ("q", "k", "v", "dy")), assay.Output("dq"))
    def reference(self, q, k, v, dy): return gradient(q, k, v, dy)

def add(name, share):
    @assay.kernel(Gradient, name, dtypes=["f32", "f16"])
    def _(q, k, v, dy):
        wide = [each.astype(np.float32) for each in (q, k, v, dy)]
        return gradient(*wide, q.dtype, share).astype(q.dtype)

add("right", 1)
add("wrong", 0.97)
"""


def test_attentions_gradient_may_come_from_the_stored_output(project):
    """That formula cancels only roughly in rows where the reference's gives zero."""
    shapes = "--shape 128x64 --shape 65x64-positive --shape 65x64-outliers"
    outcome = project.check(GRADIENT, shapes)
    assert outcome.verdicts("*/right/f32/*") == {"PASS"}, outcome.text
    assert "FAIL" not in outcome.verdicts("*/right/*"), outcome.text
    assert outcome.verdicts("*/wrong/*/128x64") == {"FAIL"}


def test_inputs_that_cancel_loosen_only_their_own_share(project):
    centred = "x - x.mean(-1)[:, None]"
    outcome = project.check(new_op(centred, f"0.9 * ({centred})"), "--shape 9x37-offset")
    assert outcome.only()["verdict"] == "FAIL", outcome.text


def test_a_code_may_round_against_its_zero_point(project):
    x = np.tile(np.linspace(-1, 1, 16), (2, 1))
    np.save(project.folder / "x.npy", x)
    project.write("suite.txtpb", 'version: 1 case { op: "new" input { name: "x" file: "x.npy" } }')
    # Both quotients are 127.5, and their sum is 255 however the inputs move.
    codes = "(lambda s: (np.rint(x / s) + np.rint(-x[:, :1] / s)).clip(0, 255).astype(int))({})"
    step = "(x[:, -1:] - x[:, :1]) / 255"
    op = new_op(codes.format(step), codes.format(step + " * 1.0000002"), COUNT["output"])
    outcome = project.check(op, "--suite suite.txtpb -k '*x=*'")
    assert outcome.only()["verdict"] == "PASS", outcome.text


QUANTIZED = """
def cut(x, bits, axis):
    step = abs(x).max(axis, keepdims=True) / (2 ** (bits - 1) - 1)
    return np.rint(x / step) * step

def quantized(inputs):
    return assay.Traits(quantized_inputs=inputs, quantization_block=0)

@assay.kernel(assay.Attention, "acme", traits=quantized("q=8,k=8"))
def _(q, k, v, scale):
    scores = cut(q, 8, -1) @ cut(k, 8, -1).swapaxes(-1, -2) * np.float32(scale)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v

@assay.kernel(assay.MatMul, "acme", dtypes=["f16"], traits=quantized("b=4"))
def _(a, b):
    return (a.astype(np.float32) @ cut(b.astype(np.float32), 4, -2)).astype(np.float16)
"""


@pytest.mark.parametrize(
    "flags",
    [
        # A sharp softmax gives a whole row the error of one or two scores.
        "-k 'attention/acme/*' --shape 1x32x32x256x64x64-scale=1",
        # The noise of the codes carries some results past the other end of f16.
        "-k 'matmul/acme/*' --shape 64x64x64-negative",
    ],
)
def test_quantised_inputs_are_not_accused(project, flags):
    outcome = project.check(QUANTIZED, flags)
    assert outcome.status == 0, outcome.text


@pytest.mark.parametrize(
    ("body", "index", "cause", "message"),
    [
        ("return (x[range(len(x)), y] == x.max(-1)).all()", LAST, "NONE", ""),
        ("return (x[range(len(x)), y] == x.max(-1)).all()", "x.argmin(-1)", "MISMATCH", "False"),
        ("assert (y == x.argmax(-1)).all(), 'not first'", LAST, "MISMATCH", "not first (kernels"),
        ("return '' if (y >= 0).all() else 'negative'", "-x.argmax(-1)", "MISMATCH", "negative"),
        ("assert x[range(len(x)), y].all()", "x.argmax(-1) + 99", "MISMATCH", "IndexError"),
        ("return None", LAST, "WEAK", "would admit zeros"),
        ("return 'never'", LAST, "REFERENCE_ERROR", "validator rejects: never"),
        ("return y >= 0", LAST, "REFERENCE_ERROR", "found ndarray"),
    ],
)
def test_validator(project, body, index, cause, message):
    op = new_op("x.argmax(-1)", index, "assay.Output('y', dtype='i64', validated=True)", "x[:1]")
    op = op.replace("    def reference", f"    def validate(self, x, y): {body}\n    def reference")
    result = project.check(op, "--shape 9x37-integers").only()
    assert result["cause"] == cause
    assert message in result["message"]


def test_a_validated_output_needs_a_validator(project):
    outcome = project.check(new_op("x", "x", "assay.Output('y', validated=True)"))
    assert outcome.status == 2
    assert "marks `y` as validated, and has no validator" in outcome.text


@pytest.mark.parametrize(
    ("op", "flags", "count"),
    [
        (new_op("x", "x").replace('Input("x")', 'Input("x", fill="positive")'), "", 1),
        (new_op("x * z", "x * z", inputs="x, z"), "", 1),
        (new_op("x * z", "x * z", inputs="x, z"), "--case-set 1", 0),
        (new_op("x", "x"), "", 0),
    ],
    ids=range(4),
)
def test_all_tiny_is_in_set_2_for_inputs_that_tiny_does_not_reach(project, op, flags, count):
    project.plugin(op)
    assert project.run(f"list --plugin kernels.py {flags}").text.count("/33x768-all_tiny") == count


def test_an_index_of_16_bits_is_caught(project):
    op = new_op("x.argmax(-1)", "x.argmax(-1) % 65536", **COUNT)
    assert "FAIL" in project.check(op, "-k '*x7373*-rising' --no-diagnosis").verdicts()
