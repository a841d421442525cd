"""Compiles a built-in backend with clang, in two halves, so that faults can go in between."""

import dataclasses
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from schema import SWITCH_BYTES


class ToolError(Exception):
    """The measurement cannot go on. The message is for the user."""


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str  # Of its folder in kernels/.
    plugin: str
    device: str
    header: str  # It comes before each of its files, and is precompiled where that can be done.
    flags: tuple[str, ...]  # As in its CMakeLists.txt.
    libraries: tuple[str, ...] = ()  # In the build folder or installation.


BACKENDS = (
    Backend(
        "eigen",
        "eigen.so",
        "cpu",
        "#include <Eigen/Core>\n#include <assay/plugin.h>\n",
        ("-isystem/usr/include/eigen3", "-DEIGEN_NO_CPUID", "-DEIGEN_DONT_PARALLELIZE"),
    ),
    Backend("fused", "fused.so", "cpu", "#include <assay/plugin.h>\n", ("-fno-math-errno",)),
    Backend(
        "cuda",
        "cuda-sim.so",
        "cuda-sim",
        "#include <cuda_runtime.h>\n",
        ("-DASSAY_CUDA_SIM", "-DASSAY_SIM_ARCH=90"),
        ("lib/libassay_cuda_sim.a", "lib/assay/libboost_context.a"),
    ),
)

MARCH = ["-march=x86-64-v3"] if " avx2" in Path("/proc/cpuinfo").read_text() else []
# Without contraction, a product and the sum that takes it are two instructions to mutate.
CODE_FLAGS = ["-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-w", *MARCH]
SOURCE_FLAGS = ["-std=c++20", "-DNDEBUG", "-gline-tables-only", "-fno-discard-value-names"]
# No fault misaligns a scalar, and checking each one takes much of the time.
SCALAR_ALIGNMENT_CHECK = re.compile(r"(= and i64 %\w+), [137](?=,.*!nosanitize)")
REGISTERING_FUNCTION = re.compile(r"^declare .*?(void @\w+8RegistryE\(.*\)).*$", re.M)


def clang(*arguments: str | Path, text: str | None = None, launcher: Sequence[str] = ()) -> str:
    command = [*launcher, "clang++", *map(str, arguments)]
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise ToolError("clang++ is not on PATH; install the package clang") from None
    if done.returncode != 0:
        raise ToolError(f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
    return done.stdout


class Compiler:
    """Builds one backend in `folder`. After `precompile`, any thread may call it."""

    def __init__(self, backend: Backend, root: Path, product: Path, folder: Path) -> None:
        self.backend = backend
        # The simulator's build step rewrites the whole preprocessed file, header and all.
        step = [str(product / "lib/assay/assay-simcc"), "Clang", str(root / "include/assay/sim")]
        self.launcher = step if backend.device == "cuda-sim" else []
        self.root = root
        self.folder = folder
        self.header = folder / "header.pch"
        self.flags = [*CODE_FLAGS, *SOURCE_FLAGS, f"-I{root}", f"-I{root}/include"]
        self.flags += backend.flags

    def sources(self, wanted: set[Path]) -> list[Path]:
        """The files that it takes to test those in `wanted`, or all of them if that is empty."""
        folder = self.root / "kernels" / self.backend.name
        every = sorted([*folder.glob("*.cc"), *folder.glob("*.cu")])
        families = {file for file in every if "Registry&" in file.read_text()}
        ours = {file for file in wanted if file.parent == folder}
        if wanted and not ours:
            return []
        if ours and ours <= families:
            return [file for file in every if file in ours or file not in families]
        return every

    def precompile(self) -> None:
        self.folder.mkdir(parents=True)
        source = self.folder / "header.h"
        source.write_text(self.backend.header)
        flags = [*self.flags, "-fpch-instantiate-templates"]
        if not self.launcher:
            clang(*flags, "-xc++-header", source, "-o", self.header)

    def translate(self, source: Path) -> str:
        """Returns unoptimised IR."""
        flags = [*self.flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
        if self.launcher:
            flags += ["-include", str(self.folder / "header.h")]
        else:
            flags += ["-include-pch", str(self.header)]
        output = self.folder / f"{source.name}.ll"
        clang(*flags, "-xc++", "-c", source, "-o", output, launcher=self.launcher)
        module = output.read_text()
        if source.name == "plugin.cc":
            # A family of ops whose file is left out registers nothing.
            module = REGISTERING_FUNCTION.sub(r"define weak hidden \1 { ret void }", module)
        return SCALAR_ALIGNMENT_CHECK.sub(r"\1, 0", module)

    def optimise(self, source: Path, module: str) -> None:
        # Unrolling copies every switch, which takes long and gains little.
        flags = [*CODE_FLAGS, "-fno-unroll-loops"]
        clang(*flags, "-c", "-xir", "-", "-o", self.folder / f"{source.name}.o", text=module)

    def link(self, product: Path) -> Path:
        switches = Path(__file__).with_name("switches.c")
        flags = [*CODE_FLAGS, f"-DSWITCH_BYTES={SWITCH_BYTES}"]
        clang(*flags, "-c", "-xc", switches, "-o", self.folder / "switches.o")
        plugin = self.folder / self.backend.plugin
        libraries = [product / library for library in self.backend.libraries]
        objects = sorted(self.folder.glob("*.o"))
        clang("-shared", "-Wl,--no-undefined", *objects, *libraries, "-o", plugin)
        return plugin
