"""The examples pass all their cases, and fail with one piece of their text replaced."""

import pytest


@pytest.mark.parametrize(
    ("example", "right", "wrong"),
    [
        ("rms_norm.py", "axis=-1, keepdims=True) + epsilon)", "axis=-1, keepdims=True) + 1e-6)"),
        ("new_op.py", "np.float32(1 / cap)", "np.float16(1 / cap)"),
    ],
)
def test_example_passes_and_its_faulty_twin_fails(project, example, right, wrong):
    text = (project.source / "examples" / example).read_text()
    project.write("right.py", text)
    outcome = project.run("--accuracy --plugin right.py")
    assert outcome.status == 0, outcome.text
    assert outcome.verdicts() == {"PASS"}
    assert len(outcome.results) > 100

    assert right in text
    project.write("wrong.py", text.replace(right, wrong))
    outcome = project.run("--accuracy --plugin wrong.py --dtype f32 -k '*/acme*/9x37*'")
    assert outcome.status == 1, outcome.text
    assert outcome.only("*/9x37-tiny")["cause"] == "MISMATCH"
