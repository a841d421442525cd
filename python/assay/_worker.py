"""Makes this interpreter a worker: it imports the plugin, and then the runner's library serves."""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from assay import _abi, _fork_server
from assay._loader import Loader, imported_files

#: A plugin may start CUDA before the runner does. cuda_context.cc and device_kind.h in
#: runner/device say why it needs these.
_QUEUES = "CUDA_DEVICE_MAX_CONNECTIONS"
_CUDA_SETTINGS = {"CUDA_LAUNCH_BLOCKING": "0", _QUEUES: "32"}


def cuda_settings() -> dict[str, str]:
    """With the queues that the runner has chosen for this worker, which os.environ does not see."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return _CUDA_SETTINGS | {_QUEUES: os.fsdecode(getenv(_QUEUES.encode()) or b"8")}


def _import_and_fork(loader: Loader, plugin: str, mode: str, command: list[str]) -> None:
    """Returns in a new worker. Where none can be forked it exits, and the runner execs them."""
    environment, folder = dict(os.environ), os.getcwd()
    forked = False

    def fork_here() -> None:
        nonlocal forked
        if _fork_server.can_fork():
            _fork_server.serve()
            forked = True

    def fork_or_exit() -> None:
        fork_here()
        if not forked:
            os._exit(0)

    if mode == "fork-early":
        _fork_server.after_importing("torch", fork_or_exit)
    imported = loader.import_plugin(plugin)
    if mode == "fork" and imported:
        fork_here()
        if not forked and "torch" in sys.modules:
            # The plugin has started CUDA or threads. Importing PyTorch can still be done once.
            os.chdir(folder)
            for fd in _fork_server.PRIVATE_FDS:
                os.set_inheritable(fd, True)
            os.execve(sys.executable, [*command[:-1], "fork-early"], environment)
    if not forked:
        os._exit(0)


def main() -> NoReturn:
    _, library, plugin, *mode = sys.argv
    command = [sys.executable, *sys.orig_argv[1:]]
    sys.argv = [plugin]
    # Programs that the plugin starts are no workers.
    os.environ.pop("ASSAY_WORKER", None)
    os.environ.update(_CUDA_SETTINGS)
    for fd in _fork_server.PRIVATE_FDS:
        os.set_inheritable(fd, False)

    # Each worker must draw the same weights for a module that the plugin makes.
    _fork_server.after_importing("torch", lambda: sys.modules["torch"].manual_seed(0))
    # The plugin comes first, so that its libraries get the C++ runtime that they were built for.
    loader = Loader()
    if mode:
        _import_and_fork(loader, plugin, mode[0], command)
    else:
        loader.import_plugin(plugin)
    try:
        runner = ctypes.CDLL(library)
    except OSError as error:
        sys.exit(f"{sys.executable} cannot load assay's library: {error}")
    serve(runner, loader, imported_files)


def serve(runner: ctypes.CDLL, loader: Loader, files: Callable[[], list[str]]) -> NoReturn:
    def load(path: bytes, registry: Any) -> int:
        return loader.load(runner, os.fsdecode(path), registry.contents)

    def list_modules(text: Any) -> None:
        text.contents.write("\n".join(files()))

    runner.assay_serve(_abi.Load(load), _abi.ListModules(list_modules))
    raise AssertionError("assay_serve does not return")
