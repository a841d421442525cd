"""faults_test.py BUILD_DIR: a page that is wrong fails, in each way that it can be."""

import sys
import tempfile
import unittest
from pathlib import Path

from page import PageError
from run_page import CHECKOUT, check_words, run_page

BUILD = Path(sys.argv[1]).resolve()
FAULTS = {
    "```\nassay list\n```": "expected sh, text, or a mark",
    "```cpp\nint x;\n```": "expected sh, text, or a mark",
    "```sh\nfalse\ntrue\n```": "expected status 0, found 1",
    "```sh status=1\ntrue\n```": "expected status 1, found 0",
    "```sh needs=luck\nfalse\n```": "luck",
    "```sh needs=gpu\nsrun assay --accuracy \\\n --shards auto\n```": "no flag --shards",
    "See `assay skiplist prune`.": "no command `prune`",
    "```cpp file=a.cc\nint x;\n```": "no command runs after a.cc",
    "```cpp from=examples/rms_norm.cc\nint x;\n```": "expected `int x;`",
    "```sh\necho 3 passed\n```\n```text from=output\n4 failed\n```": "expected `4 failed`",
    '```txtpb kind=skiplist\nskip { tset: "a" }\n```': "tset",
    "```txtpb kind=goldens\ntest { eror: 1 }\n```": "eror",
    "[a](#nowhere)": "no heading",
}


class Pages(unittest.TestCase):
    def test_each_fault_is_found(self) -> None:
        for text, complaint in FAULTS.items():
            with self.subTest(text), tempfile.TemporaryDirectory() as folder:
                page = Path(folder, "page.md")
                page.write_text(text + "\n")
                with self.assertRaisesRegex(PageError, complaint):
                    run_page(BUILD, page)

    def test_the_schedulers_examples_use_real_flags(self) -> None:
        for name in ("slurm.sbatch", "github-workflow.yml"):
            check_words(BUILD, (CHECKOUT / "examples" / name).read_text())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
