"""A Python plugin's build is its file together with the modules that it imports."""

PLUGIN = """
import assay
import helper

@assay.kernel(assay.Relu, "acme")
def relu(x):
    return x.clip(0) + helper.OFFSET
"""
CHECK = "--accuracy --shape 4x8 --strict --plugin new/kernels.py --baseline old/kernels.py"


def test_a_failure_is_old_only_if_the_old_side_has_other_code_of_its_own(project):
    for side in ("old", "new"):
        project.write(f"{side}/kernels.py", PLUGIN)
        project.write(f"{side}/helper.py", "OFFSET = 1")
    assert "excuses no failure" in project.run(CHECK).text

    project.write("old/helper.py", "OFFSET = 1  # Another revision.")
    outcome = project.run(CHECK)
    assert outcome.status == 0, outcome.text

    (project.folder / "old/helper.py").unlink()
    project.write("old/kernels.py", PLUGIN + "# Another revision.")
    outcome = project.run(CHECK, PYTHONPATH=str(project.folder / "new"))
    assert outcome.status == 1
    assert "the old build runs the new one's new/helper.py" in outcome.text
