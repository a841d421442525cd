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
