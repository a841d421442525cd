"""New ops with a NumPy reference."""

import pytest

OPS = """
@assay.op
class ScaledGather(assay.Op):
    id = "scaled_gather"
    shape = "TOKENSxVxD"
    operands = (
        assay.Input("table", constant=True),
        assay.Input("indices", dtype="i32"),
        assay.Input("gain", optional=True, fill="gain"),
        assay.Output("y"),
        assay.Output("total"),
    )
    factor: float = 2
    mode: str = "plain"
    pair: tuple[int, ...] = (1, 2)

    def input_shapes(self, dims):
        tokens, entries, depth = dims
        if entries == 0 or depth % 2:
            raise ValueError("expected an even depth")
        return (entries, depth), (tokens,), (depth,)

    def output_shapes(self, table, indices, gain):
        return (*indices, table[1]), indices

    def flops(self, table, indices, gain):
        return indices[0] * table[1]

    def make_inputs(self, maker, table, indices, gain):
        indices[...] = np.floor(maker.uniform(indices.shape) * len(table))

    def reference(self, table, indices, gain):
        assert self.pair in [(1, 2), (3,)] and self.mode in ("plain", "other")
        table *= self.factor  # Its own copy.
        y = table[indices] * (1 if gain is None else gain)
        return y, y.sum(-1)

    @classmethod
    def cases(cls):
        yield assay.Case((5, 9, 6), cls(factor=3, mode="other", pair=(3,)), optional=["gain"])
        yield assay.Case((5, 9, 6), recipe="table=offset", shapes={"indices": (7,)})

@assay.kernel(ScaledGather, "right")
def gather(table, indices, factor, gain=None):
    y = table[indices] * np.float32(factor) * (1 if gain is None else gain)
    return y, y.sum(-1)

@assay.kernel(ScaledGather, "wrong")
def _(table, indices, factor, gain=None):
    y, total = gather(table, indices, factor, gain)
    return y, total - y[:, -1]
"""


def test_op_with_every_member(project):
    outcome = project.check(OPS, "-k '*/right/*' -k '*/wrong/*/5x9x6*'")
    # The reference refuses the other pairs that are generated.
    refused = [result for result in outcome.results if result["cause"] == "NO_REFERENCE"]
    assert all("-pair=" in result["id"] for result in refused)
    rest = [result for result in outcome.matching("*/right/*") if result not in refused]
    assert {result["verdict"] for result in rest} == {"PASS"}, outcome.text
    assert len(rest) > 20
    assert outcome.only("*/right/f32/5x9x6*factor=3*mode=other*pair=3*gain*")
    assert outcome.only("*/right/f32/5x9x6*indices=7*offset*")
    assert not outcome.matching("*/right/f32/17x31x45")
    assert outcome.verdicts("*/wrong/*") == {"FAIL"}

    outcome = project.run("--accuracy --plugin kernels.py --shape 4x4x3")
    assert outcome.status == 2
    assert "expected an even depth" in outcome.text


REFERENCES = """
def define(name, function):
    op = assay.op(type(name, (assay.Op,), {"id": name, "reference": lambda self, x: function(x)}))
    assay.kernel(op, "nudged")(lambda x: np.nextafter(x, np.float32(9e9)))

define("estimated", lambda x: x)
define("exact", lambda x: assay.Answer(x, exact=True))
define("stated", lambda x: assay.Answer(x, terms=1, sensitivity=x))
define("ignored", lambda x: assay.Answer(x * (x < 0), ignore=x >= 0))
define("narrow", lambda x: x.astype(np.float32))
define("reduced", lambda x: x.sum(-1))
define("raises", lambda x: x.nope)
"""


@pytest.fixture(scope="module")
def references(shared_project):
    return shared_project.check(REFERENCES)


@pytest.mark.parametrize(
    ("op", "verdict"),
    [("estimated", "PASS"), ("stated", "PASS"), ("ignored", "PASS"), ("exact", "FAIL")],
)
def test_error_terms_decide_on_one_ulp(references, op, verdict):
    assert references.only(f"{op}/*")["verdict"] == verdict


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("narrow", "expected `y` in float64, found float32"),
        ("reduced", "expected `y` of shape (4, 64), found (4,); give the op `output_shapes`"),
        ("raises", "AttributeError"),
    ],
)
def test_faulty_reference_is_not_blamed_on_the_kernel(references, op, words):
    result = references.only(f"{op}/*")
    assert result["cause"] == "REFERENCE_ERROR"
    assert words in result["message"]


def test_mistake_in_a_shape_function_does_not_drop_cases(project):
    outcome = project.check(OPS.replace("depth % 2", "depth > 100 and dpeth"), "")
    assert outcome.status == 2
    assert "NameError: name 'dpeth' is not defined" in outcome.text
