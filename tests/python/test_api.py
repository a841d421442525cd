"""The package by itself, as when a plugin is imported outside assay."""

import ctypes
import dataclasses
import re

import numpy as np
import pytest

import assay
from assay import _arrays, _dtypes


def relu(x):
    return x


def test_decorator_returns_the_function():
    assert assay.kernel(assay.Relu, "acme")(relu) is relu


@pytest.mark.parametrize(
    ("options", "target", "words"),
    [
        ({}, lambda xx: 0, "expected some of x, y, op, context, found `xx`; did you mean `x`?"),
        ({}, lambda x, /: 0, "remove the `/`"),
        ({}, type("Idle", (), {}), "needs a method __call__"),
        ({"dtypes": "bf61"}, relu, "found 'bf61'; did you mean `bf16`?"),
        ({"dtypes": [np.float32]}, relu, 'expected a dtype such as "f32"'),
        ({"dtypes": {"x": "f16"}}, relu, "has nothing for `y`"),
        ({"dtypes": {"z": "f16"}}, relu, "`dtypes` names `z`"),
        ({"dtypes": []}, relu, "is empty"),
        ({"device": "gpu"}, relu, 'expected the device "cpu" or "cuda"'),
        ({"device": "cuda", "arrays": "numpy"}, relu, "NumPy has no GPU arrays"),
        ({"arrays": "dlpack"}, relu, "it must write `y`"),
        ({"returns": ["x"]}, relu, "which are y, found ['x']"),
        ({"traits": {"unaligned": True}}, relu, "expected an assay.Traits"),
    ],
)
def test_wrong_registration_is_explained(options, target, words):
    with pytest.raises(TypeError, match=re.escape(words)):
        assay.kernel(assay.Relu, "acme", **options)(target)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: assay.kernel("relu", "acme"), "expected an op's class"),
        (lambda: assay.Traits(in_place={"y": "x"}), "in_place to be str"),
        (lambda: assay.Traits(strides="all"), "expected strides to be"),
        (lambda: assay.op(type("A", (assay.Op,), {"id": "a"})), "needs a method `reference"),
        (lambda: assay.op(type("A", (assay.Op,), {"reference": relu})), 'such as `id = "a"`'),
        (lambda: type("A", (assay.Op,), {"__annotations__": {"k": int}}), "needs a default"),
        (lambda: type("A", (assay.Op,), {"__annotations__": {"id": str}}), "with no annotation"),
    ],
)
def test_wrong_definition_is_explained(mistake, words):
    with pytest.raises(TypeError, match=re.escape(words)):
        mistake()


def test_buffers_are_shared_with_their_strides():
    memory = np.arange(24, dtype=np.float32)
    buffer = assay.Buffer(memory.ctypes.data, _dtypes.named("f32"), (3, 2), (1, 10))
    for view in (np.from_dlpack(buffer), _arrays.library("numpy").wrap(buffer)):
        assert view.tolist() == [[0, 10], [1, 11], [2, 12]]
        assert np.shares_memory(view, memory)
    view[2, 1] = -1
    assert memory[12] == -1
    with pytest.raises(BufferError):
        buffer.__dlpack__(copy=True)


def test_versioned_capsule_is_writable_dlpack_1():
    buffer = assay.Buffer(4096, _dtypes.named("bf16"), (5,))
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = buffer.__dlpack__(max_version=(1, 1))
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    version, _, _, flags, data = (ctypes.c_uint64 * 5).from_address(address)
    assert (version, flags, data) == (1, 0, 4096)


def test_four_bit_elements_come_packed():
    memory = np.arange(8, dtype=np.uint8)
    buffer = assay.Buffer(memory.ctypes.data, _dtypes.named("i4"), (3, 3))
    assert _arrays.library("numpy").wrap(buffer).tolist() == [0, 1, 2, 3, 4]


def test_built_in_ops_match_their_headers(project):
    """Each op gets a kernel that takes all that Python knows of it, and reports what arrived."""
    outcome = project.check(
        """
        import dataclasses, inspect

        for op in vars(assay).values():
            if isinstance(op, type) and issubclass(op, assay.Op) and op is not assay.Op:
                def kernel(**arguments):
                    raise assay.Unsupported(repr(vars(arguments["op"])))

                names = ["op", *(operand.name for operand in op.operands)]
                by_name = inspect.Parameter.KEYWORD_ONLY
                kernel.__signature__ = inspect.Signature(
                    [inspect.Parameter(n, by_name, default=None) for n in names]
                )
                assay.kernel(op, op.__name__, arrays="dlpack")(kernel)
        """,
        "--shape 2x8 --shape 2x4x8 --shape 1x2x4x4 --shape 1x2x2x4x4x8 --shape 1x2x4x4x2x1x1"
        " --shape 1x2x2x4x2x4 --shape 2x2x1x1x8x4x4",
    )
    ops = {op.id: op for op in vars(assay).values() if hasattr(op, "id")}
    headers = "".join(f.read_text() for f in (project.source / "include/assay/ops").iterdir())
    assert (
        set(ops) == set(re.findall(r'kId = "(\w+)"', headers)) == {r["op"] for r in outcome.results}
    )
    for result in outcome.results:
        assert result["dtype"] == "f32"
        defaults = dataclasses.asdict(getattr(assay, result["kernel"])())
        for name, value in eval(result["message"]).items():
            assert value == (np.float32(defaults[name]) if type(value) is float else defaults[name])
