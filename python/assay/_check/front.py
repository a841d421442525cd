"""`assay.check`, which starts the runner on a pair of functions and hands on its verdicts."""

import itertools
import json
import numbers
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from assay._check import servers, session, timing, witness
from assay._check.examples import sizes_of
from assay._check.pair import Request
from assay._check.results import CheckFailed, Notes, Results, Unchecked, UncheckedWarning
from assay._errors import Misuse
from assay._kernel import Traits


def check(
    candidate: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Any,
    *,
    backward: bool = False,
    min_speedup: float | None = None,
    baseline: Callable[..., Any] | None = None,
    traits: Traits | Mapping[str, Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    recipes: Sequence[str] | None = None,
    keep: Sequence[str | int] = (),
    sizes: Mapping[str, Iterable[int]] | None = None,
    overwrites: bool | Sequence[str | int] = (),
    weights: Literal["same", "own"] = "same",
    name: str | None = None,
    flags: str | Sequence[str] = (),
    fork: bool | None = None,
) -> Results:
    """Holds `candidate` to `reference`, and raises CheckFailed unless all is well.

    Both are functions or modules, of PyTorch tensors or of NumPy arrays. See docs/check.md.

    inputs: A tuple of example arguments, or a dict of them by keyword. Or a function that gives
        either, whose integer defaults are sizes that vary: `lambda rows=64, width=768: (...)`.
    backward: Check the gradient of every input and parameter that needs one too.
    min_speedup: Also time the candidate on the examples. It must be this many times as fast as
        the baseline.
    baseline: What it is timed against, by default the reference. Without `min_speedup`, the
        candidate must not be 5% slower.
    traits: What the candidate declares of its arithmetic and its layouts.
    kwargs: More arguments for both, by keyword.
    recipes: The kinds of value to try besides the examples, in place of the usual ones.
    keep: The inputs that keep their values in every case, by name or position.
    sizes: The only values that a size takes besides its default, such as {"width": [64, 4096]}.
    overwrites: The inputs and incoming gradients that the candidate may destroy, or True for all.
    weights: With "own", two modules keep the weights that they have.
    name: The op in the tests' ids. By default it is the name of the pytest test.
    flags: For the runner, such as "--strict --repeat 10".
    fork: Whether workers are copies of this process. By default they are, unless it has a GPU.
    """
    __tracebackhide__ = True
    if session.CURRENT.in_worker:
        return Results()
    if min_speedup is not None:
        if isinstance(min_speedup, bool) or not isinstance(min_speedup, numbers.Real):
            raise Misuse(f"expected min_speedup to be a number such as 1.5, found {min_speedup!r}")
        baseline = reference if baseline is None else baseline
    roles = {"candidate": candidate, "reference": reference}
    for role, function in (roles if baseline is None else roles | {"baseline": baseline}).items():
        if not callable(function):
            raise Misuse(
                f"expected a function or a module as the {role}, found {type(function).__name__}"
            )
    if weights not in ("same", "own"):
        raise Misuse(f'expected weights to be "same" or "own", found {weights!r}')
    request = Request(
        candidate=candidate,
        reference=reference,
        inputs=inputs,
        op_name=session.CURRENT.op_name(name, reference),
        kernel_name=session.as_name(session.name_of(candidate, "candidate")),
        kwargs=kwargs or {},
        backward=backward,
        traits=traits if isinstance(traits, Traits) else Traits(**traits or {}),
        recipes=recipes,
        keep=keep,
        sizes=sizes,
        overwrites=overwrites,
        weights=weights,
        baseline=baseline,
    )
    words = session.CURRENT.all_flags(
        timing.flags_for(baseline, min_speedup),
        shlex.split(flags) if isinstance(flags, str) else flags,
    )
    if _selects_other_checks(words, request.op_name):
        warnings.warn(f"-k leaves out {request.op_name}", UncheckedWarning, stacklevel=2)
        return Results()
    try:
        status, results, notes = run(request, words, fork)
    except Misuse as error:
        raise Unchecked(str(error)) from None
    if problem := _conclude(status, results, notes, min_speedup, strict="--strict" in words):
        raise problem
    return results


def _selects_other_checks(words: list[str], op_name: str) -> bool:
    """A command that repeats one test runs the earlier checks of the same pytest test too."""
    patterns = [value for flag, value in itertools.pairwise(words) if flag == "-k"]
    ids = [re.fullmatch(r"([^/*?]+)(/[^/*?]+){3}", pattern) for pattern in patterns]
    return bool(ids) and all(found and found[1] != op_name for found in ids)


def run(request: Request, words: list[str], fork: bool | None) -> tuple[int, Results, Notes]:
    """The first is the runner's exit status."""
    prefix = session.installation()
    start = servers.forked if fork is not False and (servers.can_fork() or fork) else servers.kept
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        plugin = Path(folder).resolve() / "assay_check.py"
        saved = plugin.with_name("results.json")
        own = ["--accuracy", "--plugin", str(plugin), "--python", sys.executable]
        own += [] if "--json" in words else ["--json", str(saved)]
        own += [] if {"-j", "--jobs"} & set(words) else ["-j", "1"]
        own += [] if sizes_of(request.inputs) else ["--no-diagnosis"]  # No size can shrink.
        if request.baseline is not None:
            own += ["-x", f"*/{timing.kernel_name(request.baseline)}/*"]
        with start(request, plugin, prefix / "lib/libassay.so") as server:
            process = subprocess.run(
                [prefix / "bin/assay", *own, *words],
                env=os.environ
                | {
                    "ASSAY_CHECK_SERVER": str(server),
                    "ASSAY_CHECK_CALLER": session.CURRENT.command(),
                },
                pass_fds=[server],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        if "--json" in words and process.stdout:
            saved = Path(words[words.index("--json") + 1])
        file = json.loads(saved.read_bytes()) if saved.exists() else {}
        if file and session.CURRENT.folder is not None:
            shutil.copy(saved, session.CURRENT.folder / f"{request.op_name}-{os.getpid()}.json")
        _, mark, error = process.stderr.partition("assay: ")
        text = process.stdout + (error.removeprefix("plugin the check: ") if mark else "")
        results, notes = Results(file, text.strip()), servers.notes_of(plugin)
        notes.difference = witness.difference(request, witness.file_beside(plugin), results)
        return process.returncode, results, notes


def _findings(results: Results, notes: Notes) -> str:
    """They come before the summary's head, since pytest's short report shows one line."""
    head, _, rest = results.text.partition("\n\n")
    failed = [result for result in results if result.fails_run]
    lines = [rest, head, *notes.doubts]
    if any(result.cause == "INPUT_MODIFIED" for result in failed):
        lines.append("If it is meant to destroy that, name it in `overwrites=`.")
    if any(result.cause == "WRONG_STREAM" for result in failed):
        lines.append(
            "Here cuda.stream() is PyTorch's current stream, at::cuda::getCurrentCUDAStream(). To "
            "check code that launches on the default stream, pass "
            "`traits=assay.Traits(default_stream=True)`."
        )
    if failed and all(r.origin == "GENERATED" and r.cause != "SLOWER" for r in failed):
        lines.append(
            "It passes on the examples. If it is not meant for the inputs above, narrow them with "
            "`recipes=`, `keep=` or `sizes=`."
        )
    return "\n".join(lines)


def _conclude(
    status: int, results: Results, notes: Notes, min_speedup: float | None, strict: bool
) -> BaseException | None:
    """What the check raises, if anything."""
    failed = [result for result in results if result.fails_run]
    only_slower = [result.cause for result in failed] == ["SLOWER"]
    if only_slower and timing.is_too_short(failed[0].timing, min_speedup):
        return Unchecked(
            "Its speed is not settled: the calls are so short that assay's own few microseconds "
            f"could hide the speed-up. Give it larger examples.\n{results.text}",
            results,
        )
    if notes.difference:
        return Unchecked(
            f"The workers have not checked what this test runs: {notes.difference}\n"
            "They are new processes, and lack something that the test has set up, such as a patch "
            "to an installed package, an operator, an active mode or state inside an extension. "
            "Set that up inside the candidate, or when its module is imported.\n\n" + results.text,
            results,
        )
    if status == 1:
        blameless = all(r.cause == "REFERENCE_ERROR" for r in failed)
        return (Unchecked if blameless else CheckFailed)(_findings(results, notes), results)
    causes = {result.cause for result in results}
    if (
        causes & {"LISTED", "UNAVAILABLE"}
        and causes <= {"LISTED", "UNAVAILABLE", "NO_REFERENCE"}
        and not strict
    ):
        return unittest.SkipTest(results[0].message)
    if status != 0:
        return Unchecked(results.text or f"assay ended with status {status}", results)
    for result in results:
        if result.get("timing", {}).get("verdict") == "INCONCLUSIVE":
            why = result.timing["message"]
            return Unchecked(f"Its speed is not settled: {why}\n{results.text}", results)
    sharp: dict[str, bool] = {}
    for result in results:
        for output in result.get("accuracy", {}).get("outputs", ()):
            sharp[output["name"]] = sharp.get(output["name"], False) or not output["weak"]
    if weak := [name for name, checked in sharp.items() if not checked]:
        return Unchecked(
            f"In every case, the limits of {', '.join(weak)} would admit zeros or a result that is "
            f"10% off. Try examples that cancel less, or a wider dtype.\n{results.text}",
            results,
        )
    if notes.unchecked and strict:
        return Unchecked("\n".join((results.text, *notes.unchecked)), results)
    for note in notes.unchecked:
        warnings.warn(note, UncheckedWarning, stacklevel=3)
    return None
