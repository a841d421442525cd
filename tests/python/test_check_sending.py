"""Checks whose workers are new processes, as they are wherever there is a GPU."""

import ctypes
import functools
import io
import pickle
import subprocess
import sys
import unittest
import weakref

import pytest
import torch
from checks import FEW, failure
from torch import nn
from torch.nn import functional

import assay
from assay._send import picklers

pytestmark = pytest.mark.usefixtures("seeded")

ONCE = {"recipes": [], "fork": False}


def sent(value):
    file = io.BytesIO()
    picklers.Pickler(file).dump(value)
    return pickle.loads(file.getvalue())


def test_the_checks_of_gpu_check_on_a_cpu(project):
    script = project.source / "tests/gpu/checks.py"
    outcome = project.shell(f"python {script}", CUDA_VISIBLE_DEVICES="")
    assert outcome.status == 0, outcome.text
    assert "6 of 6 checks on cpu" in outcome.text


def test_patches_globals_operators_and_settings_reach_the_workers(project):
    project.write(
        "library.py",
        """
        import contextvars, functools, os, threading
        import torch

        class Settings:
            def __init__(self):
                self.shift, self.lock = 0.0, threading.Lock()

        EPSILON = 0.0
        SETTINGS = Settings()
        OFFSET = torch.randn(8)  # Another in each process that imports this.
        _UNSET = object()

        CHOICE = contextvars.ContextVar("choice", default=0)

        @functools.lru_cache
        def tuned(size):
            return {"shift": 0}

        @functools.singledispatch
        def by_type(kind):
            return 0

        if os.environ.get("LATER"):
            def chosen():
                return 8
        else:
            def chosen():
                return 0

        def hidden(x):
            return x + CHOICE.get() + tuned("large")["shift"] + by_type("") + chosen()

        def step(x):
            return x

        step.shift = 0.0

        class Kernel:
            GAIN = 1

            def __call__(self, x, scale=_UNSET):
                from late import SHIFT

                y = step(x) + OFFSET + EPSILON + SETTINGS.shift + SHIFT + step.shift
                return y * self.GAIN * (1 if scale is _UNSET else 0)
        """,
    )
    project.write("late.py", "SHIFT = 0.0")
    project.write(
        "extension.py",
        """
        import torch

        SIGN = 1

        def negate(x):
            return SIGN * x

        LIBRARY = torch.library.Library("acme", "DEF")
        LIBRARY.define("negate(Tensor x) -> Tensor")
        LIBRARY.impl("negate", negate, "CPU")
        """,
    )
    project.write(
        "deep/test_it.py",
        """
        import importlib, pytest, torch
        import assay, late, library

        def check(*functions, inputs=(torch.randn(8),)):
            assay.check(*functions, inputs, recipes=[], fork=False)

        def reference(x):
            return x + library.OFFSET

        def test_patches_and_a_random_global(monkeypatch):
            class Twice(torch.autograd.Function):
                forward = staticmethod(lambda context, x: 2 * x)

            monkeypatch.setattr(library, "EPSILON", 1)
            monkeypatch.setattr(library.SETTINGS, "shift", 2)
            monkeypatch.setattr(late, "SHIFT", 4)
            monkeypatch.setattr(library.step, "shift", 8)
            monkeypatch.setattr(library.Kernel, "GAIN", 3)
            check(library.Kernel(), lambda x: 3 * (reference(x) + 15))

            monkeypatch.setattr(library, "step", Twice.apply)
            check(lambda x: library.step(x), lambda x: x + x)

        @pytest.fixture(params=[15])
        def total(request):
            return lambda x: x + request.param

        def test_state_that_no_attribute_shows(monkeypatch, total):
            monkeypatch.setenv("LATER", "1")
            importlib.reload(library)
            monkeypatch.delenv("LATER")
            library.CHOICE.set(1)
            library.tuned("large")["shift"] = 2
            library.by_type.register(str, lambda kind: 4)
            check(library.hidden, total)

        def test_operators():
            import extension

            extension.SIGN = -1

            @torch.library.custom_op("acme::twice", mutates_args=())
            def twice(x: torch.Tensor) -> torch.Tensor:
                return 2 * torch.ops.acme.negate(x)

            check(torch.ops.acme.twice, lambda x: -2 * x)

        def test_an_operator_that_no_import_defines():
            local = torch.library.Library("fleeting", "DEF")
            local.define("same(Tensor x) -> Tensor")
            local.impl("same", torch.clone, "CPU")
            with pytest.raises(assay.Unchecked, match="only in them, .* no attribute 'same'"):
                check(lambda x: torch.ops.fleeting.same(x), torch.clone)

        def test_settings():
            def candidate(x):
                assert torch.is_autocast_enabled("cpu")
                assert torch.backends.cuda.matmul.fp32_precision == "tf32"
                assert torch._dynamo.config.recompile_limit == 3
                return -x

            torch.backends.cuda.matmul.fp32_precision = "tf32"
            with torch.autocast("cpu"), torch._dynamo.config.patch(recompile_limit=3):
                check(candidate, torch.neg)
        """,
    )
    outcome = project.shell("python -m pytest -q --import-mode=importlib deep")
    assert "5 passed" in outcome.text, outcome.text


@pytest.mark.parametrize("how", ["function", "module", "method"])
def test_compiled_code_stays_compiled(how):
    def wrong(graph, inputs):
        return lambda *arguments: [y + 1 for y in graph(*arguments)]

    class Negate(nn.Module):
        def forward(self, x):
            return -x

    candidate = Negate()
    if how == "method":
        candidate.compile(backend=wrong)
    else:
        candidate = torch.compile(candidate if how == "module" else lambda x: -x, backend=wrong)
    assert torch.equal(sent(candidate)(torch.ones(3)), torch.zeros(3))


def test_a_triton_kernel_is_made_again_with_its_options():
    import triton
    import triton.language as tl

    def store(y, n, block: tl.constexpr):
        tl.store(y + tl.arange(0, block), n)

    kernel = triton.JITFunction(store, do_not_specialize=["n"])
    tuned = sent(triton.autotune([triton.Config({"block": 8})], key=["n"])(kernel))
    assert tuned.fn is not kernel
    assert tuned.fn.cache_key == kernel.cache_key
    assert [parameter.do_not_specialize for parameter in tuned.fn.params] == [False, True, False]


def test_a_parameter_keeps_its_class_and_a_weak_table_its_keys():
    class Packed(nn.Parameter):
        pass

    layer = nn.Linear(3, 2)
    layer.weight = Packed(layer.weight.data)
    layer.weight.scale = 2
    copy, table = sent((layer, weakref.WeakKeyDictionary({layer: 7})))
    assert (type(copy.weight), copy.weight.scale, table[copy]) == (Packed, 2, 7)
    assert copy.weight.is_leaf
    assert copy.weight.requires_grad


def test_graph_modules():
    def local(x):
        return x + 1

    model, x = nn.Sequential(nn.Linear(3, 2), nn.ReLU()), torch.randn(4, 3)
    traced = torch.fx.symbolic_trace(model)
    list(traced.graph.nodes)[-2].op = "call_function"
    list(traced.graph.nodes)[-2].target = local
    traced.recompile()
    for module in (traced, torch.export.export(model, (x,)).module()):
        assert torch.equal(sent(module)(x), module(x))


def test_objects_that_cloudpickle_refuses():
    codes = torch.randn(4, 6).to(torch.float8_e4m3fn)[1:, ::2]
    assert torch.equal(sent(codes).float(), codes.float())
    assert sent(codes).stride() == codes.stride()
    normed = nn.utils.parametrizations.weight_norm(nn.Linear(3, 2))
    assert torch.equal(sent(normed).weight, normed.weight)
    for same in (torch.ops, torch.ops.aten, torch.ops.aten.mul.Tensor, torch.backends.cudnn):
        assert sent(same) is same
    assert sent(functools.cache(lambda n: n + 1))(1) == 2
    case = unittest.TestCase()
    case.gain, case._outcome = 2, sys.stdout
    assert sent(case).gain == 2
    library = ctypes.CDLL("libm.so.6")
    library.frexp.argtypes = (ctypes.c_double, ctypes.POINTER(ctypes.c_int))
    library.frexp.restype = ctypes.c_double
    assert sent(library).frexp(12, ctypes.c_int()) == 0.75


@pytest.mark.parametrize("expected", [torch.neg, lambda x: x / (1 + x.abs())])
def test_lost_state_gives_no_verdict_either_way(monkeypatch, expected):
    monkeypatch.setattr(functional, "softsign", torch.neg)
    inputs = (torch.randn(8),)
    error = failure(
        lambda x: functional.softsign(x), expected, inputs, kind=assay.Unchecked, **ONCE
    )
    assert "have not checked what this test runs: on the examples, `y` is" in str(error)


def test_the_tests_own_call_leaves_modules_and_generators_as_they_were():
    model = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4))
    other = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4))
    inputs = (torch.randn(16, 8),)
    model(*inputs).sum().backward()

    def state():
        held = [*model.state_dict().values(), *other.state_dict().values(), model[1].bias.grad]
        return [each.tolist() for each in (*held, torch.get_rng_state())]

    before = state()
    assay.check(other, model, inputs, backward=True, **ONCE)
    assert state() == before
    assert other[0].weight.grad is None


def test_a_candidate_that_crashes_is_not_called_in_the_test():
    def crashes_on_others(x):
        return -x if (x == 1).all() else ctypes.string_at(0)

    calls = []
    inputs = (torch.ones(8),)
    error = failure(
        lambda x: calls.append(1) or crashes_on_others(x), torch.neg, inputs, fork=False, **FEW
    )
    assert "SIGSEGV" in str(error)
    assert not calls


def test_what_cannot_be_sent_is_not_the_candidates_fault():
    numbers = (n for n in range(9))
    inputs = (torch.randn(8),)
    error = failure(lambda x: x + next(numbers), torch.neg, inputs, kind=assay.Unchecked, **ONCE)
    assert "a new process: cannot pickle 'generator' object, in `numbers`" in str(error)


def test_the_kept_server_leaves_cuda_alone_until_it_has_forked(project):
    code = """if True:
        import torch
        def refuse():
            raise SystemExit("it has asked for the GPUs")
        torch._C._cuda_getDeviceCount = refuse
        from assay._check import servers
        from assay._send import stream
        servers._preload()
    """
    package = project.build / "share/assay/python"
    subprocess.run([sys.executable, "-c", code], cwd=package, check=True)
