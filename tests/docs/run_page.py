"""run_page.py BUILD_DIR PAGE: runs a page's blocks in order, in one scratch folder.

CONTRIBUTING.md says how blocks are marked.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from page import Block, PageError, assay_commands, blocks, check_excerpt, check_links, prose

CHECKOUT = Path(__file__).resolve().parents[2]
NEEDS = {"gpu", "cluster", "network", "torch", "slow"}
MARKS = {"needs", "status", "file", "from", "kind", "in"}

# Each loads the block from $BLOCK. Goldens that differ give status 1, and unreadable ones 2.
GOLDENS = """
run() { assay --accuracy --plugin acme.so --shape 2x8 --goldens "$BLOCK.d" "$@"; }
run --update-goldens
folder=cpu && grep -q '^reference' "$BLOCK" && folder=cases
cp "$BLOCK" "$(find "$BLOCK.d/$folder" -name '*.txtpb')"
run || test $? = 1
"""
LOADERS = {
    "project": 'cp "$BLOCK" assay.txtpb; assay list; rm assay.txtpb',
    "suite": 'assay list --suite "$BLOCK"',
    "skiplist": 'mkdir "$BLOCK.d"; cp "$BLOCK" "$BLOCK.d"; '
    'assay list --skiplists "$BLOCK.d" -k relu/*',
    "goldens": GOLDENS,
}


@functools.cache
def help_text(build: Path, *command: str) -> str:
    return subprocess.check_output([build / "bin/assay", *command, "--help"], text=True)


def check_words(build: Path, script: str) -> None:
    """For commands that are not run: assay must know their subcommands and flags."""
    for words in assay_commands(script):
        known = help_text(build)
        for depth, word in enumerate(words):
            commands = help_text(build, *words[:depth]).partition("Subcommands:")[2]
            if not commands or not re.fullmatch("[a-z]+", word):
                break
            if not re.search(f"^  {word} ", commands, re.MULTILINE):
                raise PageError(f"assay has no command `{word}`")
            known += help_text(build, *words[: depth + 1])
        for flag in re.findall(r"(?<![^\s\[])--?[a-z][a-z-]*", " ".join(words)):
            if not re.search(rf"(?<![\w-]){flag}(?![\w-])", known):
                raise PageError(f"assay has no flag {flag}")


class Session:
    """A reader's shell. Its folder and exported variables last from one block to the next."""

    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.output = ""
        self.unused_files: list[str] = []
        self.granted = set(os.environ.get("ASSAY_DOCS_HAVE", "").split(","))
        folder = scratch / "reader"
        # tools/run would rebuild the checkout in the middle of its tests.
        shutil.copytree(CHECKOUT / "tools", folder / "tools")
        (folder / "tools/run").write_text('#!/bin/sh\nASSAY_COMMAND=$0 exec assay "$@"\n')
        for name in ("include", "examples", "models"):
            (folder / name).symlink_to(CHECKOUT / name)
        shutil.copy(CHECKOUT / "examples/rms_norm.cc", folder / "acme.cc")
        shutil.copy(build / "examples/rms_norm.so", folder / "acme.so")
        path = f"{build / 'bin'}:{os.environ['PATH']}"
        self.variables = {**os.environ, "PATH": path, "PWD": str(folder), "CHECKOUT": str(CHECKOUT)}
        self.variables["BUILD"] = str(build)

    def shell(self, script: str, status: int = 0) -> None:
        state = self.scratch / "state"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"trap 'env -0 >{state}' EXIT\n{script}"],
            cwd=self.variables["PWD"],
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        self.output = done.stdout
        if done.returncode != status:
            raise PageError(f"expected status {status}, found {done.returncode}:\n{done.stdout}")
        self.variables = dict(pair.split("=", 1) for pair in state.read_text().split("\0") if pair)

    def take(self, block: Block) -> None:
        marks = block.marks
        needs = set(marks["needs"].split(",")) if "needs" in marks else set()
        if unknown := (marks.keys() - MARKS) | (needs - NEEDS):
            raise PageError(f"expected one of {sorted(MARKS | NEEDS)}, found {sorted(unknown)}")
        if "from" in marks:
            printed = marks["from"] == "output"
            whole = self.output if printed else (CHECKOUT / marks["from"]).read_text()
            check_excerpt(block.text, whole, any_numbers=printed)
        if needs - self.granted:
            self.parse(block)
        elif "file" in marks:
            file = Path(self.variables["PWD"], marks["file"])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block.text)
            self.unused_files.append(marks["file"])
        elif marks.get("kind") in LOADERS:
            file = Path(self.variables["PWD"], f"block-{block.line}.txtpb")
            file.write_text(block.text)
            self.shell(f"BLOCK={file.name}\n{LOADERS[marks['kind']]}")
        elif block.language == "sh" and "from" not in marks:
            script = f'(cd "$CHECKOUT"\n{block.text})' if "in" in marks else block.text
            self.shell(script, int(marks.get("status", "0")))
            self.unused_files.clear()
        elif block.language != "text" and "from" not in marks:
            raise PageError("expected sh, text, or a mark that says how to test this block")

    def parse(self, block: Block) -> None:
        print(f"line {block.line} is not run: it needs {block.marks['needs']}")
        if block.language == "python":
            compile(block.text, f"line {block.line}", "exec")
        elif block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
            check_words(self.build, block.text)


def run_page(build: Path, page: Path) -> None:
    markdown = page.read_text()
    check_links(page)
    for span in re.findall(r"`((?:assay|tools/run) [^`]*)`", prose(markdown)):
        check_words(build, span)
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(build, Path(scratch))
        for block in blocks(markdown):
            try:
                session.take(block)
            except PageError as error:
                raise PageError(f"the block at line {block.line}: {error}") from None
        if session.unused_files:
            raise PageError(f"no command runs after {session.unused_files[0]} is written")


if __name__ == "__main__":
    try:
        run_page(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
    except PageError as failure:
        sys.exit(f"{sys.argv[2]}: {failure}")
