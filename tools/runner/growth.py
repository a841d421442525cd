"""Rows about how time and memory grow with ten times the input."""

import json
from collections.abc import Iterator
from typing import Any

from machine import Machine, Ran, Row


def row(measure: str, small: Ran, large: Ran) -> Row:
    time, memory = large.seconds / small.seconds, large.mebibytes / small.mebibytes
    figure = (
        f"{small.seconds:.2f} s to {large.seconds:.2f} s ({time:.1f}×), "
        f"{small.mebibytes:.0f} to {large.mebibytes:.0f} MiB ({memory:.1f}×)"
    )
    return Row(measure, "at most 10×", figure, max(time, memory) <= 10)


def least(machine: Machine, *words: object, status: int = 0) -> Ran:
    """Of three, since one slow run of the small input would flatter the ratio."""
    runs = (machine.assay(*words, status=status) for _ in range(3))
    return min(runs, key=lambda ran: ran.seconds)


def run_many(machine: Machine, count: int) -> list[Ran]:
    shapes = [f"{1 + i % 16}x{1 + i // 16 % 16}x{1 + i // 256}" for i in range(count)]
    suite, lists, goldens = (machine.folder / f"{name}{count}" for name in ["s", "l", "g"])
    suite.write_text("".join(f'case {{ op: "relu" shape: "{shape}" }}\n' for shape in shapes))
    lists.mkdir()
    # Half of the patterns start with a star, and so have no prefix to be looked up by.
    patterns = [f"{'*' if i % 2 else 'relu'}/eigen/f32/{shape}" for i, shape in enumerate(shapes)]
    (lists / "many.txtpb").write_text(
        "".join(f'tolerance {{ test: "{test}" scale: 2 reason: "x" }}\n' for test in patterns)
    )
    run = ["--accuracy", "-k", "relu/eigen/f32/*", "--suite", suite]
    machine.assay(*run, "--goldens", goldens, "--update-goldens")
    return [
        least(machine, *run),
        least(machine, *run, "--skiplists", lists),
        least(machine, *run, "--goldens", goldens, "--require-goldens"),
    ]


def growth(machine: Machine) -> Iterator[Row]:
    measures = ["2,000 to 20,000 tests", "the same, each with a skip-list entry"]
    measures.append("the same, each with goldens")
    for items in zip(measures, run_many(machine, 2000), run_many(machine, 20000), strict=True):
        yield row(*items)


def broken(result: dict[str, Any]) -> dict[str, Any]:
    failure = {"verdict": "FAIL", "cause": "MISMATCH", "message": "y: 96 of 703 elements are wrong"}
    return result | failure | {"fails_run": True, "accuracy": result["accuracy"] | failure}


def read_many(machine: Machine, real: dict[str, Any], count: int) -> list[Ran]:
    """The results are copies of a real one. In the newer files, they are in the reverse order."""
    results = []
    for i in range(count):
        op, kernel, case = f"op{i // 1000}", f"k{i % 10}", f"{i // 10 % 100 + 1}x768"
        names = {"id": f"{op}/{kernel}/f32/{case}", "op": op, "kernel": kernel, "case_name": case}
        results.append(real["results"][0] | names)

    def write(name: str, fields: dict[str, Any]) -> str:
        (machine.folder / name).write_text(json.dumps(real | fields, separators=(",", ":")))
        return name

    def table(name: str, tests: list[dict[str, Any]]) -> str:
        rows = [f"{test['id']},{'Error' if test['fails_run'] else 1000}\n" for test in tests]
        (machine.folder / name).write_text("name,time_ns\n" + "".join(rows))
        return name

    newer = [broken(test) if i % 10 == 0 else test for i, test in enumerate(results)][::-1]
    old = write("old.json", {"results": results, "planned": count})
    new = write("new.json", {"results": newer, "planned": count})
    shards = []
    for index in range(4):
        positions = list(range(index, count, 4))
        shard = {"index": index, "count": 4, "tests": count, "positions": positions}
        fields = {"results": results[index::4], "planned": len(positions), "shard": shard}
        shards.append(write(f"{index}.json", fields))
    reports = [f"--{kind}={kind}" for kind in ["markdown", "junit", "csv", "html"]]
    commands = [
        (["compare", old, new], 1),
        (["compare", old, new, *reports], 1),
        (["compare", table("old.csv", results), table("new.csv", newer)], 1),
        (["merge", *shards, "--json", "all"], 0),
    ]
    return [least(machine, *words, status=status) for words, status in commands]


def results(machine: Machine) -> Iterator[Row]:
    machine.assay("--accuracy", "-k", "relu/eigen/f32/19x37", "--json", "real.json")
    real = machine.read("real.json")
    measures = ["`compare`, 10,000 to 100,000 results, a tenth newly broken"]
    measures += ["the same, with all four reports", "`compare` of CSV tables, as many"]
    measures.append("`merge --json` of four shards, as many")
    small, large = read_many(machine, real, 10_000), read_many(machine, real, 100_000)
    for items in zip(measures, small, large, strict=True):
        yield row(*items)
