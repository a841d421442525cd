"""Reads a page of the manual: its blocks, its inline commands and its links."""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

_BLOCK = re.compile(
    r"^ *```(?P<info>[^\n]*)\n(?P<body>.*?)^ *``` *$"
    r"|^<!-- test(?P<marks>[^:\n]*):(?P<hidden>.*?)-->",
    re.MULTILINE | re.DOTALL,
)


class PageError(Exception):
    """Something on a page is untrue, or is not marked so that it can be tested."""


@dataclass
class Block:
    line: int
    language: str
    text: str
    marks: dict[str, str] = field(default_factory=dict)


def blocks(markdown: str) -> list[Block]:
    """A comment `<!-- test MARKS: COMMANDS -->` is a shell block that readers do not see."""
    found = []
    for match in _BLOCK.finditer(markdown):
        line = markdown.count("\n", 0, match.start()) + 1
        hidden = match["hidden"] is not None
        language, *words = ("sh" + match["marks"] if hidden else match["info"]).split() or [""]
        marks = {name: value for name, _, value in (word.partition("=") for word in words)}
        text = match["hidden"] + "\n" if hidden else textwrap.dedent(match["body"])
        found.append(Block(line, language, text, marks))
    return found


def prose(markdown: str) -> str:
    return _BLOCK.sub("", markdown)


def assay_commands(script: str) -> list[list[str]]:
    """The words after each `assay` or `tools/run`, up to the command's end or a `--`."""
    script = re.sub(r"\\\n|(?<!\S)#.*", " ", script)
    script = re.sub(r"'[^'\n]*'|\"[^\"\n]*\"", "QUOTED", script)
    calls = re.findall(r"(?<![^\s(])(?<!-n )(?:assay|tools/run) ([^\n;|&)]*)", script)
    return [call.split(" -- ")[0].split() for call in calls]


def check_links(page: Path) -> None:
    text = re.sub(r"`[^`\n]*`", "", prose(page.read_text()))
    for link in re.findall(r"\]\(([^)\s]+)\)", text):
        if "://" in link:
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists():
            raise PageError(f"the link {link} leads to no file")
        if anchor and anchor not in _anchors(target):
            raise PageError(f"the link {link} leads to no heading")


def _anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_excerpt(excerpt: str, whole: str, *, any_numbers: bool) -> None:
    """Each line must be in `whole`, in order. Spacing is free, and `…` stands for anything."""

    def plain(text: str) -> str:
        text = re.sub(r"\s|/\*|\*/", "", text)
        return re.sub(r"\d[\d.,]*(e[-+]\d+)?([nµm]?s)?", "0", text) if any_numbers else text

    rest = plain(whole)
    for piece in re.split(r"[\n…]", excerpt):
        at = rest.find(plain(piece))
        if at < 0:
            raise PageError(f"expected `{piece.strip()}` in:\n{whole}")
        rest = rest[at + len(plain(piece)) :]
