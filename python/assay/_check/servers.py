"""The processes that fork a check's workers, so that none has to import PyTorch again.

Where it is safe, the server is a copy of the user's own process. Its workers then see closures,
fixtures and patched modules just as the test does. CUDA does not survive a fork, so a process that
may have started it pickles the check instead, for a server that is kept from one check to the next.
"""

import atexit
import contextlib
import ctypes
import dataclasses
import faulthandler
import functools
import gc
import importlib
import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from assay import _fork_server, _worker
from assay._check import forking, plugin, session, witness
from assay._check.request import Request
from assay._check.results import Notes
from assay._errors import Misuse
from assay._loader import Loader, imported_files

_NOTES = "notes.json"


def _preload() -> None:
    if "torch" in sys.modules:
        for name in ("assay._trace.limits", "assay._trace.widening", "assay._check.weights"):
            importlib.import_module(name)
        importlib.import_module("assay._trace.tape").preload()


def _register(request: Request, file: Path) -> None:
    # More threads would start OpenMP, and the server has yet to fork.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    file.with_name(_NOTES).write_text(json.dumps(dataclasses.asdict(plugin.register(request))))


def notes_of(file: Path) -> Notes:
    """Those of the check whose plugin is `file`."""
    with contextlib.suppress(FileNotFoundError):
        return Notes(**json.loads(file.with_name(_NOTES).read_text()))
    return Notes()


def _leave_test_runner(log: Path) -> None:
    """Drops what would make a copy of pytest print into its terminal, or act on its signals."""
    gc.freeze()
    faulthandler.disable()
    warnings.resetwarnings()
    warnings.simplefilter("ignore")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    output = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.stdout = sys.stderr = sys.__stdout__ = sys.__stderr__ = output  # type: ignore[misc]


def _serve_forked(request: Request, file: Path, channel: int, library: Path) -> NoReturn:
    loader = Loader()
    loader.import_plugin(str(file), functools.partial(_register, request))
    forking.end_openmp_threads()
    runner, files = ctypes.CDLL(str(library)), imported_files()
    _fork_server.serve(channel, hasty=True)
    _worker.serve(runner, loader, lambda: files)


@contextlib.contextmanager
def forked(request: Request, file: Path, library: Path) -> Iterator[int]:
    """Gives the descriptor of a server whose workers have the check as the plugin `file`."""
    _preload()
    file.write_text('raise RuntimeError("the process that held this check has ended")\n')
    log = file.with_name("server.log")
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    parent = os.getpid()
    server = forking.fork()
    if server == 0:
        try:
            ours.close()
            _fork_server.die_with(parent)
            _leave_test_runner(log)
            _serve_forked(request, file, theirs.detach(), library)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    theirs.close()
    try:
        with ours:
            if not ours.recv(4):
                raise Misuse(
                    "the process ended while the reference ran on the examples\n"
                    + log.read_text(errors="replace")[-4000:]
                )
            yield ours.fileno()
    finally:
        os.kill(server, signal.SIGKILL)
        os.waitpid(server, 0)


def keep_serving(library: str, channel: str, *modules: str) -> NoReturn:
    """The main function of the kept server."""
    os.setpgid(0, 0)  # It ends when its channel closes.
    for name in ("assay._send.stream", *modules):
        importlib.import_module(name)
    _preload()
    _fork_server.serve(int(channel))
    _worker.serve(ctypes.CDLL(library), Loader(), imported_files)


def _stop(channel: socket.socket, process: Any) -> None:
    process.kill()
    process.wait()
    channel.close()


@functools.cache
def _kept_server(library: Path, modules: tuple[str, ...]) -> tuple[socket.socket, Any]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    code = "import sys; from assay._check.servers import keep_serving; keep_serving(*sys.argv[1:])"
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", code, library, str(theirs.fileno()), *modules],
            pass_fds=[theirs.fileno()],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    atexit.register(_stop, ours, process)
    if not ours.recv(4):
        raise Misuse(f"{sys.executable} ended with status {process.wait()} as a server of workers")
    return ours, process


def load_pickled(name: str) -> None:
    """What the plugin of a pickled check does."""
    from assay._send import stream

    file = Path(name)
    session.CURRENT.in_worker = True
    request = stream.read(file.with_suffix(".pickle"))
    witness_file = witness.file_beside(file)
    _register(dataclasses.replace(request, witness_file=witness_file, may_fork=False), file)


@contextlib.contextmanager
def kept(request: Request, file: Path, library: Path) -> Iterator[int]:
    """The same as `forked`, from the kept server."""
    if importlib.util.find_spec("cloudpickle") is None:
        raise Misuse("this process cannot be forked, so the check needs cloudpickle; install that")
    from assay._send import stream

    stream.write(request, file.with_suffix(".pickle"))
    file.write_text("from assay._check.servers import load_pickled\nload_pickled(__file__)\n")
    channel, process = _kept_server(
        library, tuple(sorted({"torch", "pytest"} & sys.modules.keys()))
    )
    finished = False
    try:
        yield channel.fileno()
        finished = True
    finally:
        # A runner that was stopped may have left a request without its answer.
        if not finished or process.poll() is not None:
            _stop(channel, process)
            _kept_server.cache_clear()
