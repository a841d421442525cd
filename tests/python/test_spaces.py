"""The cases that are generated for a new op, from a stated or an assumed space."""

import pytest

PLANES = """
    @assay.op
    class Planes(assay.Op):
        id = "planes"
        shape = "NxCxHxW"
        factor: float = 2.0
        {more}

        def input_shapes(self, dims):
            if dims[1] % 4:
                raise ValueError("C must be a multiple of 4")
            return [dims]

        def reference(self, x):
            return {reference}

    @assay.kernel(Planes, "acme", dtypes=["f32"])
    def planes(x, factor):
        return {kernel}
"""
CENTRED = "x - x.mean((2, 3), keepdims=True)"


def planes(project, more="", reference="x * self.factor", kernel="x * np.float32(factor)"):
    project.plugin(PLANES.format(more=more, reference=reference, kernel=kernel))


def test_an_op_of_rank_four_gets_hard_values_within_its_own_checks(project):
    planes(project)
    run = project.run("--accuracy --plugin kernels.py")
    assert run.status == 0, run.text
    generated = [result for result in run.results if result["origin"] == "GENERATED"]
    assert len(generated) > 200
    assert {"shifted", "large", "nan", "near_zero"} <= {result["recipe"] for result in generated}
    assert run.matching("*x7373?*")


def test_a_variance_by_cancellation_over_a_whole_plane_is_caught(project):
    variance = "(x * x).mean((2, 3), keepdims=True) - x.mean((2, 3), keepdims=True) ** 2"
    planes(
        project,
        reference=f"({CENTRED}) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)",
        kernel=f"({CENTRED}) / np.sqrt({variance} + np.float32(1e-5))",
    )
    run = project.run("--accuracy --plugin kernels.py -k 'planes/*-shifted' --max-failures 1")
    assert "FAIL" in run.verdicts()


def test_an_ignored_attribute_is_caught(project):
    planes(project, kernel="x * np.float32(2)")
    run = project.run("--accuracy --plugin kernels.py --quick")
    assert run.status == 1
    assert "needs `factor=1`" in run.text


@pytest.mark.parametrize(("attribute", "value"), [("float = 0.0", "0.125"), ("int = 0", "1")])
def test_an_attribute_that_is_off_by_default_is_turned_on(project, attribute, value):
    project.plugin(
        PLANES.format(
            more=f"shift: {attribute}",
            reference="x * self.factor + self.shift",
            kernel="x * np.float32(factor)",
        ).replace("(x, factor)", "(x, factor, shift)")
    )
    run = project.run("--accuracy --plugin kernels.py --quick")
    assert f"needs `shift={value}`" in run.text


def test_a_reference_that_fails_on_a_generated_case_accuses_no_kernel(project):
    planes(project, reference="x * {2.0: 2.0}[self.factor]")
    run = project.run("--accuracy --plugin kernels.py --quick --strict")
    assert run.status == 0, run.text
    assert {result["cause"] for result in run.matching("*factor=1*")} == {"NO_REFERENCE"}


def test_an_op_with_only_its_own_cases_gets_others_only_when_it_explores(project):
    own = "default_cases = False; cases = classmethod(lambda cls: [assay.Case((1, 4, 2, 2))])"
    planes(project, more=own)
    assert len(project.run("--accuracy --plugin kernels.py").results) == 1
    assert len(project.run("--accuracy --plugin kernels.py --explore 5").results) == 6


def test_rows_that_the_reference_joins_are_not_held_to_batch_invariance(project):
    planes(project, reference="x - x.sum(0)", kernel="x - x.sum(0)")
    run = project.run("--accuracy --plugin kernels.py --batch-invariant --shape 8x4x2x2")
    assert run.verdicts() == {"PASS"}
    assert "is not tested for batch invariance" in run.text


SIZES = 'assay.Size("N", (2,), most=4, longest=4), assay.Size("C", (4,), multiple_of=4, most=8), '
SIZES += 'assay.Size("H", (3,), most=3, longest=3), assay.Size("W", (5,), least=5, most=9), '


def test_a_stated_space_and_axes_are_used(project):
    more = f'case_space = ({SIZES} assay.Options("factor={{H}}")); output_axes = "n,c,h,w"'
    planes(project, more + "; default_cases = False", kernel="x * np.float32(min(factor, 2))")
    run = project.run("--accuracy --plugin kernels.py --quick")
    assert all(int(result["case_name"].split("-")[0].split("x")[3]) >= 5 for result in run.results)
    assert run.verdicts("*x3x*-factor=3") == {"FAIL"}
    assert "worst at [n " in run.text


def test_a_mode_brings_its_own_sizes_and_options(project):
    parts = 'assay.Options("", "factor=3"), assay.Modes("W=21|23,factor=5|factor=7")'
    planes(project, f"case_space = ({SIZES} {parts}); default_cases = False")
    run = project.run("--accuracy --plugin kernels.py -k '*-factor=5*' -k '*-factor=7*'")
    found = {result["case_name"].split("x")[3][:11] for result in run.results}
    assert found == {f"{width}-factor={factor}" for width in (21, 23) for factor in (5, 7)}


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ('assay.Size("N", (2,)),', "the shape's size {C} was not added"),
        (SIZES + 'assay.Size("N", (2,)),', "`N` is added twice"),
        (SIZES + 'assay.Size("G", (2,), times="Z"),', "`Z`, which is no earlier size"),
        (SIZES + 'assay.Size("G", ()),', "positive usual values"),
        (SIZES + 'assay.Options("factor={Z}"),', "names a size that was not added"),
        (SIZES + 'assay.Options("factr=2"),', "did you mean `factor`"),
        (SIZES + 'assay.Recipes("huge"),', "expected a recipe, found `huge`"),
        (SIZES + 'assay.Modes("Z=1"),', "expected a mode"),
        (SIZES + 'assay.Modes("W=5|0"),', "expected a"),
        (SIZES + 'assay.Modes("factor=3"),', "expected a mode"),
        (SIZES + 'assay.Options("factor=2"), assay.Modes("factor=3|factr=4"),', "mean `factor`"),
        ('"N",', "expected `case_space` to list"),
    ],
)
def test_a_mistake_in_a_space_is_named(project, space, message):
    planes(project, f"case_space = ({space})")
    run = project.run("--accuracy --plugin kernels.py")
    assert run.status == 2
    assert message in run.text


def test_progress_names_a_test_that_takes_long(project):
    planes(project, kernel="__import__('time').sleep(2) or x * np.float32(factor)")
    run = project.run("--accuracy --plugin kernels.py --shape 1x4x1x1")
    assert "planes/acme/f32/1x4x1x1 has been running for" in run.text
