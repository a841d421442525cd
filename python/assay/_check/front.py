"""`assay.check`, which starts the runner on a pair of functions and hands on its verdicts."""

import dataclasses
import functools
import inspect
import json
import os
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

from assay import _registry
from assay._check import forking, selection, servers, session, timing, witness
from assay._check.request import Request
from assay._check.results import CheckFailed, Notes, Results, Unchecked, UncheckedWarning
from assay._errors import Misuse, did_you_mean
from assay._kernel import Traits


def check(
    candidate: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Any,
    *,
    backward: bool = False,
    train: bool = False,
    loss: Any = None,
    target: Any = None,
    optimizer: Any = None,
    steps: int = 2,
    ranks: int = 1,
    wrap: Callable[[Any], Any] | None = None,
    split: Sequence[str | int] | None = None,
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
    train: Check `steps` training steps. See docs/torch-models.md.
    loss: A function of the result, and of `target` if that is given. Or a pair of them, with the
        candidate's first.
    optimizer: One, or a function that makes one from a list of parameters. Or a pair of either.
    ranks: Run the candidate on this many processes of torch.distributed. See docs/ranks.md.
    wrap: What each rank makes of a module that it trains, in place of DistributedDataParallel.
    split: The inputs that are divided among the ranks, by name or position.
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
    request = _request(
        candidate,
        reference,
        inputs,
        name=session.CURRENT.op_name(name, reference),
        backward=backward,
        train=train,
        loss=loss,
        target=target,
        optimizer=optimizer,
        steps=steps,
        ranks=ranks,
        wrap=wrap,
        split=split,
        min_speedup=min_speedup,
        baseline=baseline,
        traits=traits,
        kwargs=kwargs,
        recipes=recipes,
        keep=keep,
        sizes=sizes,
        overwrites=overwrites,
        weights=weights,
    )
    words = session.CURRENT.all_flags(
        timing.flags_for(request.baseline, request.min_speedup),
        shlex.split(flags) if isinstance(flags, str) else flags,
    )
    op_name = request.op_name + ".layer" * bool(request.layer)
    # A check's own -k can mean no other check, so the runner refuses one that matches nothing.
    named = selection.ops_named(session.CURRENT.all_flags())
    if selection.CURRENT.leaves_out(op_name, named):
        if not selection.CURRENT.can_fail_run():
            raise Unchecked(
                f"-k leaves out {op_name}, and may name no check at all. Under pytest-xdist, only "
                "assay's plugin can tell. Pass `-p assay.pytest_plugin` or `-n 0`."
            )
        warnings.warn(f"-k leaves out {op_name}", UncheckedWarning, stacklevel=2)
        return Results()
    judge = functools.partial(_outcome, words=words, fork=fork)
    if request.ranks > 1:
        from assay._ranks import launched

        outcome = launched.outcome(request, judge)
    else:
        outcome = judge(request)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def register_check(
    candidate: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Any,
    *,
    name: str,
    **options: Any,
) -> None:
    """Adds a check to the plugin that is being imported, for `assay --plugin` to run.

    It takes the options of `check`, but for `flags` and `fork`. The autocast, gradient and
    training modes that are on now will be on whenever its functions are called.
    """
    known = inspect.signature(check).parameters.keys() - {"flags", "fork"}
    for option in options.keys() - known:
        raise Misuse(f"register_check has no option `{option}`" + did_you_mean(option, known))
    name = session.as_name(name)
    request = _request(candidate, reference, inputs, name=name, registered=True, **options)
    if _registry.is_collecting():
        from assay._check import registered

        registered.add(request)


def _request(candidate: Any, reference: Any, inputs: Any, *, name: str, **options: Any) -> Request:
    traits = options.pop("traits", None)
    options["kwargs"] = options.get("kwargs") or {}
    if options.get("min_speedup") is not None and options.get("baseline") is None:
        options["baseline"] = reference
    request = Request(
        candidate=candidate,
        reference=reference,
        inputs=inputs,
        op_name=name,
        kernel_name=session.as_name(session.name_of(candidate, "candidate")),
        traits=traits if isinstance(traits, Traits) else Traits(**traits or {}),
        **options,
    )
    request.require_sense()
    op, _, layer = os.environ.get("ASSAY_LAYER", "").partition(":")
    if op != name:
        return request
    return dataclasses.replace(request, layer=layer, baseline=None, min_speedup=None, ranks=1)


def _outcome(request: Request, words: list[str], fork: bool | None) -> Results | BaseException:
    """What the check returns or raises."""
    try:
        status, results, notes = run(request, words, fork)
    except Misuse as error:
        return Unchecked(str(error))
    return _conclude(status, results, notes, request.min_speedup, "--strict" in words) or results


def run(request: Request, words: list[str], fork: bool | None) -> tuple[int, Results, Notes]:
    """The first is the runner's exit status."""
    prefix = session.installation()
    forks = request.may_fork and fork is not False and (forking.can_fork() or fork)
    start = servers.forked if forks else servers.kept
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        plugin = Path(folder).resolve() / "assay_check.py"
        saved = plugin.with_name("results.json")
        own = ["--accuracy", "--plugin", str(plugin), "--python", sys.executable]
        own += [] if "--json" in words else ["--json", str(saved)]
        own += [] if {"-j", "--jobs"} & set(words) else ["-j", "1"]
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


def _skipped_recipes(results: Results, named: list[str]) -> list[str]:
    """The runner takes their cases for generated ones, which it may skip without a doubt."""
    return [
        f"the recipe `{recipe}` is not checked: {result.message}"
        for recipe in named
        for result in results
        if result.case_name.endswith(f"-{recipe}")
        and result.verdict == "SKIP"
        and result.cause in ("NO_REFERENCE", "WEAK", "TOO_LARGE")
    ]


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
    if not results.file:
        return Unchecked(
            "assay has left no result file to read, so nothing is known to be checked. If the "
            f"flags have --json, give it a plain file's name.\n{results.text}",
            results,
        )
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
    unchecked = [*notes.unchecked, *_skipped_recipes(results, notes.recipes)]
    if unchecked and strict:
        return Unchecked("\n".join((results.text, *unchecked)), results)
    for note in unchecked:
        warnings.warn(note, UncheckedWarning, stacklevel=4)
    return None
