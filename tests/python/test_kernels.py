"""What a Python kernel can do, and how its faults are reported. One run serves many tests."""

import pytest

KERNELS = """
import ctypes, os, sys

def relu(name, **options):
    return assay.kernel(assay.Relu, name, **options)

@relu("writes")
def _(x, y):
    return np.maximum(x, 0, out=y)

@relu("returns", dtypes=["f32", "float16"])
def _(x, context):
    context.config = f"threads={context.threads} y={context.shapes['y']}"
    return np.maximum(x, 0)

@relu("in_place", traits=assay.Traits(in_place="y=x"))
def _(x):
    x[x < 0] = 0

@relu("buffers")
def _(x: assay.Buffer, y: assay.Buffer):
    shared = np.from_dlpack(x)
    assert shared.ctypes.data == x.data_ptr() and (x.dtype, x.strides) == ("f32", (64, 1))
    result = np.maximum(shared, 0)
    ctypes.memmove(y.data_ptr(), result.ctypes.data, result.nbytes)

@relu("tunes")
class Tunes:
    tuned = False
    def __call__(self, x, y):
        y[...] = np.maximum(x, 0) if self.tuned else 7
        self.tuned = True

@relu("writes_once")
class WritesOnce:
    done = False
    def __call__(self, x, y):
        if not self.done:
            y[...] = np.maximum(x, 0)
        self.done = True

@relu("returns_once")
class ReturnsOnce:
    done = False
    def __call__(self, x):
        y = np.empty_like(x)
        if not self.done:
            np.maximum(x, 0, out=y)
        self.done = True
        return y

def helper():
    return {}["missing"]

@relu("raises")
def _(x):
    print("so far so good")
    return helper()

@relu("declines")
def _(x):
    raise assay.Unsupported("only on Tuesdays")

@relu("unavailable")
def _(x):
    raise assay.Unavailable("no libacme")

@relu("exits")
def _(x):
    sys.exit(0)

@relu("starves")
def _(x):
    return np.empty(2**60, np.uint8)

@relu("aborts")
def _(x):
    os.abort()

@relu("overruns")
def _(x, y):
    np.lib.stride_tricks.as_strided(y, (y.size + 1,), (4,))[...] = 0

@relu("overreads")
def _(x, y):
    np.maximum(x, 0, out=y)
    np.lib.stride_tricks.as_strided(x, (x.size + 64,), (4,)).sum()

@relu("scribbles")
def _(x):
    return np.maximum(x, 0, out=x)

@relu("widens")
def _(x):
    return np.maximum(x, 0).astype(np.float64)

@relu("flattens")
def _(x):
    return np.maximum(x, 0).ravel()

@relu("forgets")
def _(x):
    np.maximum(x, 0)

@relu("rebinds")
def _(x, y):
    y = np.maximum(x, 0)
    return y

@assay.kernel(assay.AddRmsNorm, "two", returns=["sum", "y"])
def _(op, x, residual, gain):
    total = x + residual
    return total, total / np.sqrt((total * total).mean(-1, keepdims=True) + op.epsilon) * gain

@assay.kernel(assay.Tanh, "refines")
class Refines:
    def __init__(self, context):
        context.traits = assay.Traits(approximate_math=True)
    def __call__(self, x):
        return np.tanh(x) * np.float32(1 + 2**-13)

@assay.kernel(assay.Tanh, "sloppy")
def _(x):
    return np.tanh(x) * np.float32(1 + 2**-13)
"""


@pytest.fixture(scope="module")
def outcome(shared_project):
    return shared_project.check(KERNELS)


@pytest.mark.parametrize("name", ["writes", "returns", "in_place", "buffers", "tunes", "two"])
def test_passes(outcome, name):
    assert outcome.verdicts(f"*/{name}/*") == {"PASS"}, outcome.text


def test_context_gives_threads_and_shapes_and_takes_a_config(outcome):
    assert outcome.only("*/returns/f16/*")["config"] == "threads=3 y=(4, 64)"


def test_set_up_can_loosen_traits(outcome):
    assert outcome.only("*/refines/*")["verdict"] == "PASS"
    assert outcome.only("*/refines/*")["loose_traits"] == ["approximate math"]
    assert outcome.only("*/sloppy/*")["cause"] == "MISMATCH"


def test_strict_holds_the_warm_up_to_the_reference(project):
    result = project.check(KERNELS, "--shape 4x64 --strict -k '*/tunes/*'").only()
    assert result["cause"] == "MISMATCH"
    assert "only its first call is wrong" in result["message"]


@pytest.mark.parametrize("name", ["writes_once", "returns_once"])
def test_what_the_warm_up_left_behind_does_not_count(outcome, name):
    assert outcome.only(f"*/{name}/*")["verdict"] == "FAIL"


@pytest.mark.parametrize(
    ("name", "verdict", "cause", "words"),
    [
        ("declines", "FAIL", "DECLINED_ALL", "only on Tuesdays"),
        ("unavailable", "SKIP", "UNAVAILABLE", "no libacme"),
        ("raises", "FAIL", "CRASH", "KeyError: 'missing' (kernels.py, line "),
        ("exits", "FAIL", "CRASH", "SystemExit"),
        ("starves", "FAIL", "OUT_OF_MEMORY", "MemoryError"),
        ("aborts", "FAIL", "CRASH", "SIGABRT"),
        ("overruns", "FAIL", "OUT_OF_BOUNDS", "`y`"),
        ("overreads", "FAIL", "CRASH", "past the end of `x`"),
        ("scribbles", "FAIL", "INPUT_MODIFIED", "`x`"),
        ("widens", "FAIL", "KERNEL_ERROR", "float32 of shape (4, 64), found float64"),
        ("flattens", "FAIL", "KERNEL_ERROR", "found float32 of shape (256,)"),
        ("forgets", "FAIL", "KERNEL_ERROR", "return `y`, found None"),
        ("rebinds", "FAIL", "KERNEL_ERROR", "y[...] = result"),
    ],
)
def test_fault_is_named(outcome, name, verdict, cause, words):
    result = outcome.only(f"*/{name}/*")
    assert (result["verdict"], result["cause"]) == (verdict, cause)
    assert words in result["message"]


def test_traceback_has_the_users_frames_alone(outcome):
    printed = outcome.only("*/raises/*")["output"]
    assert printed.startswith("so far so good\nTraceback (most recent call last):")
    assert printed.count("File ") == printed.count("kernels.py") == 2
    assert 'return {}["missing"]' in outcome.text


def test_layouts_threads_and_stale_state_are_probed(project):
    outcome = project.check(
        """
        anywhere = assay.Traits(strides="any", unaligned=True)

        @assay.kernel(assay.Relu, "strided", traits=anywhere)
        def _(x):
            return np.maximum(x, 0)

        @assay.kernel(assay.Relu, "dense", traits=anywhere)
        def _(x):
            return np.maximum(np.lib.stride_tricks.as_strided(x, x.shape, (4 * x.shape[1], 4)), 0)

        @assay.kernel(assay.Relu, "splits")
        def _(x, y, context):
            rows = len(x) // context.threads * context.threads if context.threads > 3 else len(x)
            y[:rows] = np.maximum(x[:rows], 0)

        @assay.kernel(assay.Relu, "remembers")
        class Remembers:
            def __call__(self, x):
                return vars(self).setdefault("answer", np.maximum(x, 0))
        """,
        "-k 'relu/*/f32/19x37*' -x '*/eigen/*' -x '*/onednn/*' --device cpu",
    )
    assert outcome.verdicts("*/strided/*") == {"PASS"}, outcome.text
    assert len(outcome.matching("*/strided/*_transposed")) == 2
    assert outcome.verdicts("*/dense/*-x_padded") == {"FAIL"}
    assert outcome.verdicts("*/splits/*-threads=16") == {"FAIL"}
    assert outcome.verdicts("*/splits/*-threads=1") == {"PASS"}
    assert outcome.verdicts("*/remembers/*-new_values") == {"FAIL"}


def test_optional_operands_attributes_and_packed_weights(project):
    outcome = project.check(
        """
        @assay.kernel(assay.Gemm, "packed")
        class Packed:
            def __init__(self, b, transpose_b):
                self.b = np.array(b.T if transpose_b else b)

            def __call__(self, op, a, bias=None):
                y = np.float32(op.alpha) * ((a.T if op.transpose_a else a) @ self.b)
                return y if bias is None else y + np.float32(op.beta) * bias

        @assay.kernel(assay.Gemm, "without")
        def _(a, b):
            return a @ b

        @assay.kernel(assay.Gemm, "with")
        def _(a, b, bias):
            return a @ b + bias
        """,
        "-k 'gemm/packed/*/19x37x29*' -k 'gemm/with*/19x37x29' -k 'gemm/with*/19x37x29-bias'",
    )
    assert outcome.status == 0, outcome.text
    assert outcome.verdicts("*/packed/*") == {"PASS"}
    assert outcome.matching("*/packed/*-new_values")
    assert outcome.matching("*/packed/*transpose_b*")
    assert [
        (r["id"], r["verdict"]) for r in outcome.matching("*/with*") if r["verdict"] != "SKIP"
    ] == [
        ("gemm/without/f32/19x37x29", "PASS"),
        ("gemm/with/f32/19x37x29-bias", "PASS"),
    ]


def test_cuda_kernel_gets_device_memory_and_the_runners_stream(project):
    """Against the scripted driver of tests/device, and a stand-in for the calls to PyTorch."""
    outcome = project.check(
        """
        import sys, types

        current = []
        cuda = types.SimpleNamespace(
            is_available=lambda: True,
            ExternalStream=lambda pointer: ("stream", pointer),
            set_stream=current.append,
        )
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)

        @assay.kernel(assay.Relu, "gpu", device="cuda", arrays="dlpack")
        def _(x, y, context):
            assert context.stream != 0 and current[-1] == ("stream", context.stream)
            raise assay.Unsupported(f"device {x.__dlpack_device__()}")
        """,
        "--shape 4x64 --device cuda",
        LD_LIBRARY_PATH=project.build / "tests/scripted",
    )
    assert outcome.only()["message"] == "device (2, 0)"


def test_default_stream_and_cases_for_gpus(project):
    outcome = project.check(
        """
        import sys, types
        streams = []
        cuda = types.SimpleNamespace(
            is_available=lambda: True, default_stream=lambda: "default", set_stream=streams.append
        )
        sys.modules["torch"] = types.SimpleNamespace(
            cuda=cuda, get_num_threads=lambda: 1, set_num_threads=lambda count: None
        )

        @assay.op
        class Same(assay.Op):
            id = "same"
            default_cases = False
            def reference(self, x):
                return x
            @classmethod
            def cases(cls):
                return [assay.Case((2, 8)), assay.Case((4, 8), gpu_only=True)]

        traits = assay.Traits(default_stream=True, in_place="y=x")

        @assay.kernel(Same, "gpu", device="cuda", arrays="dlpack", traits=traits)
        def _(x, context):
            assert (context.stream, streams[-1]) == (0, "default")

        @assay.kernel(Same, "cpu")
        def _(x):
            return x.copy()
        """,
        "",
        LD_LIBRARY_PATH=project.build / "tests/scripted",
    )
    assert outcome.verdicts() == {"PASS"}, outcome.text
    assert sorted(result["id"] for result in outcome.results) == [
        "same/cpu/f32/2x8",
        "same/gpu/f32/2x8",
        "same/gpu/f32/4x8",
    ]
