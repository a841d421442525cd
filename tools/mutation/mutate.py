"""Plants faults in the built-in kernels, and measures how many of them assay catches.

See docs/mutation.md. The exit status is 0, or 1 if a mutant was missed, or 2 if nothing could be
measured.
"""

import argparse
import fnmatch
import json
import os
import signal
import sys
import tempfile
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import summary
from backends import BACKENDS, Compiler, ToolError
from batches import Batch, divide, watch
from faults import KINDS
from judge import CAUGHT, MISSED, judge
from mutants import Mutant, Site, draw, find_sites
from product import Product
from schema import MOST_MUTANTS, plant

ROOT = Path(__file__).resolve().parents[2]
START = time.monotonic()

Modules = dict[Path, tuple[str, list[Site]]]  # The IR of each source file, and its sites.


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/mutate", description=__doc__)
    add = parser.add_argument
    add("build", nargs="?", type=Path, default=ROOT / "build", help="or an installation")
    add("--source", type=Path, default=ROOT, help="the checkout whose kernels are mutated")
    add("--count", type=int, default=1050, help="the most mutants to draw; by default 1050")
    add("--seed", type=int, default=1, help="draws the mutants and the further cases")
    add("--file", action="append", default=[], help="only this file, such as kernels/cuda/norm.cu")
    add("--kind", action="append", default=[], choices=KINDS, help="only this kind")
    add("--id", action="append", default=[], metavar="GLOB", help="only these mutants")
    add("--survivors", type=Path, metavar="FILE", help="only the survivors in this --json file")
    add("--explore", type=int, default=30, metavar="N", help="further cases for each op")
    add("--case-set", metavar="N", help="measure an earlier set of default cases")
    add(
        "--budget",
        type=float,
        default=2,
        metavar="SECONDS",
        help="for a survivor; inf for no limit",
    )
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="by default all cores")
    add("--json", type=Path, metavar="FILE", help="write every mutant's outcome")
    options = parser.parse_args()
    options.build, options.source = options.build.resolve(), options.source.resolve()
    if not (options.build / "bin/assay").is_file():
        parser.error(f"{options.build} has no bin/assay; build it, or name an installation")
    if not 1 <= options.count <= MOST_MUTANTS:
        parser.error(f"--count must be from 1 to {MOST_MUTANTS}, not {options.count}")
    if options.jobs < 1 or options.explore < 1 or not options.budget > 0:
        parser.error("--jobs, --explore and --budget must be above 0")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    if options.survivors:
        try:
            earlier = json.loads(options.survivors.read_text())["mutants"]
            options.id += [one["id"] for one in earlier if one["result"] != CAUGHT]
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"{options.survivors} is not a file that --json wrote: {error}")
        if not options.id:
            parser.error(f"{options.survivors} has no survivors")
    return options


def progress(text: str) -> None:
    print(f"{time.monotonic() - START:4.0f} s  {text}", file=sys.stderr, flush=True)


def wanted_files(options: argparse.Namespace) -> set[Path]:
    """The files that hold the selected mutants, or none if any file might."""
    named = {options.source / file for file in options.file}
    from_ids = {options.source / id.partition(":")[0] for id in options.id}
    for file in named:
        if not file.is_file():
            raise ToolError(f"--file: there is no {file}")
    return named or (from_ids if all(file.is_file() for file in from_ids) else set())


def is_selected(mutant: Mutant, options: argparse.Namespace) -> bool:
    return (
        (not options.file or Path(mutant.place.file) in map(Path, options.file))
        and (not options.kind or mutant.kind in options.kind)
        and (not options.id or any(fnmatch.fnmatchcase(mutant.id, glob) for glob in options.id))
    )


def translate(compilers: list[Compiler], files: set[Path], pool: Executor) -> list[Modules]:
    def one(compiler: Compiler, source: Path) -> tuple[str, list[Site]]:
        module = compiler.translate(source)
        return module, find_sites(module, compiler.root)

    list(pool.map(Compiler.precompile, compilers))
    started = [
        {source: pool.submit(one, compiler, source) for source in compiler.sources(files)}
        for compiler in compilers
    ]
    return [{source: job.result() for source, job in jobs.items()} for jobs in started]


def build(
    compiler: Compiler, modules: Modules, mutants: list[Mutant], original: Path, pool: Executor
) -> Product:
    numbers = {mutant: number for number, mutant in enumerate(mutants)}
    largest_first = sorted(modules, key=lambda source: -len(modules[source][0]))
    list(
        pool.map(
            lambda file: compiler.optimise(file, plant(*modules[file], numbers)), largest_first
        )
    )
    plugin = compiler.link(original)
    return Product(original, compiler.folder / "assay", plugin, compiler.backend.device)


def measure_backend(
    product: Product, mutants: list[Mutant], options: argparse.Namespace, pool: Executor
) -> summary.Outcomes:
    def watched(ids: list[str], flags: tuple[str, ...]) -> list[Batch]:
        return list(pool.map(lambda part: watch(product, part, flags, len(mutants)), divide(ids)))

    default_flags = ("--case-set", options.case_set) if options.case_set else ()
    further_flags = (*default_flags, "--explore", str(options.explore), "--seed", str(options.seed))
    default_ids = product.ids(default_flags)
    further_ids = sorted(set(product.ids(further_flags)) - set(default_ids))
    default, further = watched(default_ids, default_flags), watched(further_ids, further_flags)
    progress(f"{len(default_ids)} default and {len(further_ids)} further tests pass unmutated")
    outcomes = pool.map(
        lambda number: judge(product, number, default, further, options.budget), range(len(mutants))
    )
    return dict(zip(mutants, outcomes, strict=True))


def measure(options: argparse.Namespace, folder: Path, pool: Executor) -> summary.Outcomes:
    files = wanted_files(options)
    compilers = [
        Compiler(backend, options.source, options.build, folder / backend.name)
        for backend in BACKENDS
    ]
    compilers = [compiler for compiler in compilers if compiler.sources(files)]
    translated = translate(compilers, files, pool)
    every = {site.mutant for each in translated for _, sites in each.values() for site in sites}
    candidates = [mutant for mutant in every if is_selected(mutant, options)]
    if not candidates:
        raise ToolError("no mutant is selected; check --file, --kind and --id")
    drawn = draw(candidates, options.count, options.seed)
    progress(f"drew {len(drawn)} of {len(candidates)} mutants")

    outcomes: summary.Outcomes = {}
    for compiler, modules in zip(compilers, translated, strict=True):
        if mutants := [mutant for mutant in drawn if mutant.backend == compiler.backend.name]:
            product = build(compiler, modules, mutants, options.build, pool)
            progress(f"built {compiler.backend.plugin} with {len(mutants)} mutants")
            outcomes |= measure_backend(product, mutants, options, pool)
            progress(f"ran the mutants of {compiler.backend.plugin}")
    return outcomes


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the folder is removed.
    with tempfile.TemporaryDirectory(prefix="assay-mutation-") as folder:
        pool = ThreadPoolExecutor(options.jobs)
        try:
            outcomes = measure(options, Path(folder).resolve(), pool)
        except ToolError as error:
            print(f"tools/mutate: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
        finally:
            pool.shutdown(cancel_futures=True)
    print(summary.as_text(outcomes))
    if options.json:
        settings = {name: getattr(options, name) for name in ("seed", "explore", "case_set")}
        settings["seconds"] = round(time.monotonic() - START)
        options.json.write_text(json.dumps(settings | summary.as_json(outcomes), indent=1) + "\n")
    return 1 if summary.count(outcomes, MISSED) else 0


if __name__ == "__main__":
    sys.exit(main())
