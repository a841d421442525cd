"""A check is not green for what it has not compared."""

import collections
import dataclasses
import enum
import types

import numpy as np
import pytest
import torch
from checks import failure
from torch import nn

import assay

pytestmark = pytest.mark.usefixtures("seeded")
X = np.linspace(-2, 3, 32, dtype=np.float32).reshape(4, 8)
TENSOR = torch.tensor(X)
STRICT = {"kind": assay.Unchecked, "flags": "--strict"}


class Box:
    def __init__(self, **parts):
        vars(self).update(parts, itself=self)


class Slotted:
    __slots__ = ("__hidden", "unset")

    def __init__(self, value):
        self.__hidden = value


@dataclasses.dataclass
class Derived:
    def __post_init__(self):
        self.later = None


class Tagged(np.ndarray):
    pass


def hiding_places(x, factor):
    y = x * np.float32(factor)
    derived, tagged = Derived(), x.copy().view(Tagged)
    derived.later, tagged.scale = y, y
    return {
        "tagged": tagged,
        "box": Box(y=y, count=factor, label=str(factor), dtype=x.dtype, function=np.tanh),
        "slots": Slotted(y),
        "space": types.SimpleNamespace(_y=[y]),
        "derived": derived,
        "queue": collections.deque([y]),
        "set": {factor},
        "slice": slice(factor),
        "bytes": bytes([factor]),
        "keys": {1: y, "1": x + 0},
    }


def test_every_tensor_and_number_in_a_result_is_compared():
    error = failure(lambda x: hiding_places(x, 9), lambda x: hiding_places(x, 1), X, recipes=[])
    wrong = {o["name"] for o in error.results[0].accuracy["outputs"] if o["wrong"]}
    assert wrong == {
        *("y_tagged_scale", "y_box_y", "y_box_count", "y_slots_Slotted_hidden", "y_space_y_0"),
        *("y_derived_later", "y_queue_0", "y_set_0", "y_slice_stop", "y_bytes", "y_keys_1"),
    }


def test_the_candidates_object_may_hold_more_but_not_less():
    def reference(x):
        return x + x, Box(y=-x, zero=0.0, backend="eager")

    def candidate(x):
        return 2 * x, Box(y=-x, zero=0.0, backend="own", scratch=x, later=iter(x))

    assay.check(candidate, reference, X, recipes=[], flags="--strict")
    error = failure(lambda x: (2 * x, Box()), reference, X, recipes=[])
    assert "its result[1].y to be an array" in str(error)


def test_a_member_of_an_enum_is_compared():
    status = enum.Enum("Status", "DONE FAILED")
    failure(lambda x: (-x, status.FAILED), lambda x: (-x, status.DONE), X, recipes=[])


@pytest.mark.parametrize("hide", [iter, lambda y: lambda: y, lambda y: Box(rows=(r for r in y))])
def test_a_result_that_cannot_be_opened_is_refused(hide):
    error = failure(
        lambda x: (-x, hide(9 * x)), lambda x: (-x, hide(x)), X, recipes=[], kind=assay.Unchecked
    )
    assert "cannot be compared" in str(error)


class Tracking(nn.Module):
    def __init__(self, name="", updates=False, persistent=True):
        super().__init__()
        self.name, self.updates = name, updates
        if name:
            self.register_buffer(name, torch.randn(8), persistent)

    def forward(self, x):
        if self.updates:
            self.get_buffer(self.name).add_(x[0])
        return -x


@pytest.mark.parametrize("persistent", [True, False])
def test_a_buffer_that_only_the_reference_updates(persistent):
    reference = Tracking("total", True, persistent)
    error = failure(Tracking(), reference, torch.tensor(X), recipes=[], **STRICT)
    assert "updates its buffer `total`" in str(error)


def test_buffers_that_are_never_updated_need_no_match():
    assay.check(Tracking("own"), Tracking("table"), torch.tensor(X), recipes=[], flags="--strict")


def test_named_recipes_when_no_input_varies():
    inputs = (np.arange(8),)
    error = failure(abs, abs, inputs, recipes=["larg"], kind=assay.Unchecked)
    assert "did you mean `large`?" in str(error)
    assert "no input varies" in str(failure(abs, abs, inputs, recipes=["large"], **STRICT))
    with pytest.warns(assay.UncheckedWarning, match="`large`"):
        assay.check(abs, abs, X, keep=[0], recipes=["large"])


def test_a_named_recipe_that_is_skipped():
    error = failure(np.arccosh, np.arccosh, X + 4, recipes=["tiny"], **STRICT)
    assert "the recipe `x=tiny` is not checked" in str(error)


def test_a_registered_check_declines_what_it_leaves_unchecked(project):
    plugin = "assay.register_check(abs, abs, np.arange(8), name='whole', recipes=['large'])"
    assert project.check(plugin, "").status == 0
    outcome = project.check(plugin, "--strict")
    assert outcome.status == 1
    assert "no input varies" in outcome.only("*-left_unchecked")["message"]


def test_a_checks_own_pattern_must_match_it():
    error = failure(abs, abs, X, recipes=[], flags="-k typo/a/f32/4", kind=assay.Unchecked)
    assert "matches no test" in str(error)


TWO_CHECKS = """
    import numpy as np
    import assay

    def test_both():
        for name in ("first", "second"):
            assay.check(abs, abs, np.ones(4, "f4"), name=name, recipes=[])

    if __name__ == "__main__":
        test_both()
"""


@pytest.mark.parametrize(
    ("command", "op"),
    [
        ("pytest", "typo"),
        ("pytest -n 1", "typo"),
        ("pytest -n 1", "second"),
        ("python", "typo"),
        ("python", "second"),
    ],
)
def test_some_check_of_a_run_must_match_its_pattern(project, command, op):
    project.write("test_it.py", TWO_CHECKS)
    outcome = project.shell(f"{command} test_it.py", ASSAY_FLAGS=f"-k {op}/abs/f32/4")
    assert (outcome.status != 0) == ("names no check" in outcome.text) == (op == "typo")


def outputs(results):
    return [output["name"] for output in results[0].accuracy["outputs"]]


class Holding(nn.Module):
    def __init__(self, update=None, **buffers):
        super().__init__()
        self.update, self.ready = update, False
        for name, values in buffers.items():
            self.register_buffer(name, values)

    def forward(self, x):
        if self.update:
            self.update(self, x)
        return -x


def test_a_buffer_that_only_the_candidate_updates():
    class Drifting(nn.BatchNorm1d):
        def forward(self, x):
            y = super().forward(x)
            self.running_mean.lerp_(x.mean(0), 0.1)
            return y

    error = failure(Drifting(8).eval(), nn.BatchNorm1d(8).eval(), TENSOR, recipes=[])
    assert "updates the buffer `running_mean`" in str(error)


def test_scratch_casts_and_updates_that_both_make_are_no_faults():
    def peak(module, x):  # The examples leave it as it is.
        module.peak.clamp_(min=x.max())

    def more(module, x):
        peak(module, x)
        module.scratch.copy_(x[0])
        module.table = module.table.half()

    candidate = Holding(more, peak=TENSOR.max(), table=TENSOR / 3, scratch=torch.zeros(8))
    reference = Holding(peak, peak=TENSOR.max(), table=TENSOR / 3, origin=torch.zeros(8))
    results = assay.check(candidate, reference, TENSOR, recipes=["large"], flags="--strict")
    assert outputs(results) == ["y"]


def test_a_tensor_that_both_hold_is_scratch_unless_the_reference_reads_it():
    held = {"scratch": torch.ones(8), "gain": torch.ones(8)}

    def candidate(x):
        y = x * held["gain"]
        for tensor in held.values():
            tensor.copy_(x[0])
        return y

    error = failure(candidate, lambda x: x * held["gain"], TENSOR, recipes=[])
    assert "updates the buffer `held.gain`" in str(error)


def averaging(mean=lambda x: x.mean(0), momentum=0.1):
    def update(module, x):
        module.mean = module.mean.lerp(mean(x), momentum) if module.ready else mean(x)
        module.ready = True

    return Holding(update, mean=None)


@pytest.mark.parametrize(
    "candidate",
    [averaging(lambda x: x.mean(0) * 1.001), averaging(momentum=0.2), Holding(mean=None)],
)
def test_a_wrong_value_in_a_buffer_that_starts_as_none(candidate):
    assert "buffer `mean`" in str(failure(candidate, averaging(), TENSOR, recipes=[]))


def test_a_buffer_that_starts_as_none_may_round_otherwise_but_not_be_lacking():
    candidate = averaging(lambda x: (x / 3).sum(0) * 0.75)
    assert outputs(assay.check(candidate, averaging(), TENSOR, recipes=[], flags="--strict")) == [
        "y"
    ]
    error = failure(Holding(), averaging(), TENSOR, recipes=[], **STRICT)
    assert "updates its buffer `mean`" in str(error)


def test_a_table_that_is_made_on_first_use_needs_no_match():
    reference = Holding(lambda module, x: setattr(module, "table", torch.arange(8)), table=None)
    assay.check(Holding(table=None), reference, TENSOR, recipes=[], flags="--strict")


def test_the_mask_of_a_masked_array():
    def reference(x):
        return np.ma.masked_array(x, x < 0)

    assert outputs(
        assay.check(lambda x: np.ma.masked_less(x, 0), reference, X, recipes=[], flags="--strict")
    ) == ["y"]
    for candidate in (lambda x: np.ma.masked_array(x, x > 0), np.copy):
        assert "the mask of `y`" in str(failure(candidate, reference, X, recipes=[]))


def test_the_fields_of_named_tuples():
    def giving(fields):
        return lambda x: collections.namedtuple("Result", fields)(-x, x + x)

    assert outputs(assay.check(giving("a b"), giving("s c"), X, recipes=[], flags="--strict")) == [
        "y_0",
        "y_1",
    ]
    error = failure(giving("c s"), giving("s c"), X, recipes=[])
    assert "has the fields (c, s)" in str(error)


def test_a_sparse_result_is_compared_as_a_dense_one():
    assay.check(
        lambda x: (x + x).to_sparse(),
        lambda x: (2 * x).to_sparse(),
        TENSOR,
        recipes=[],
        flags="--strict",
    )
    failure(lambda x: x.to_sparse(), lambda x: (2 * x).to_sparse(), TENSOR, recipes=[])
