"""python/assay/ops.py is what tools/generate-python-ops makes of the C++ headers."""

import runpy
import shutil
import subprocess
import sys

import assay


def generate(project):
    """Runs the generator on a copy of the checkout, and returns the file that it wrote."""
    for folder in ("include", "python", "tools"):
        shutil.copytree(project.source / folder, project.folder / folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, project.folder / "tools/generate-python-ops"], check=True)
    return project.folder / "python/assay/ops.py"


def test_the_stored_classes_are_up_to_date(project):
    stored = project.source / "python/assay/ops.py"
    assert stored.read_bytes() == generate(project).read_bytes(), "run tools/generate-python-ops"


def test_a_new_header_gives_a_new_class(project):
    project.write(
        "include/assay/ops/made_up.h",
        """
        #include <string>
        #include "assay/ops/pool.h"
        namespace assay {
        constexpr int kBlock = 16;

        // An op with every type of attribute.
        struct MadeUp : PoolOp {
          static constexpr const char* kId = "made_up";
          static constexpr Operand kOperands[] = {Input("x").Usually<f8e4m3>(), Output("y")};
          int block = 2 * kBlock;
          float decay = 0.999F;
          double large = 1e30;
          std::string mode = "near";
          std::vector<int64_t> axes = {-1};
          template <class Visit>
          void Attributes(Visit& visit) {
            PoolOp::Attributes(visit);
            visit("block_size", block);
            visit("decay", decay);
            visit("large", large);
            visit("mode", mode);
            visit("axes", axes);
          }
        };
        }
        """,
    )
    module = runpy.run_path(generate(project))
    made_up = module["MadeUp"]
    assert "MadeUp" in module["__all__"]
    assert (made_up.id, made_up.__doc__) == ("made_up", "An op with every type of attribute.")
    assert made_up.operands == (assay.Input("x", dtype="f8e4m3"), assay.Output("y"))
    own = {"block_size": 32, "decay": 0.999, "large": 1e30, "mode": "near", "axes": (-1,)}
    assert vars(made_up()) == vars(assay.ops.PoolOp()) | own
