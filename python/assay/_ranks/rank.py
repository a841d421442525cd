"""One rank's process: how it starts, and how it serves the worker that leads it."""

import abc
import datetime
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from assay import _fork_server
from assay._check import forking, session
from assay._check.request import Request
from assay._errors import explain, place_in
from assay._op import Shape
from assay._ranks import messages

BEAT_SECONDS = 0.5
# The runner's timeouts apply, and a timed rank is often paused.
_NEVER = datetime.timedelta(days=7)


class Role(abc.ABC):
    """What a rank's process holds. Its public methods are the orders that a Team can give."""

    _timed: Callable[[], Any]

    @abc.abstractmethod
    def _bare_call(self, dims: Shape, arrays: Sequence[Any]) -> Callable[[], Any]:
        """Gives this rank's function to time."""

    def bind(self, dims: Shape, arrays: Sequence[Any]) -> None:
        self._timed = self._bare_call(dims, arrays)

    def call(self) -> None:
        self._timed()


def start(request: Request, connection: Connection, rank: int, **variables: str) -> int:
    """Returns its pid. It stays in this process's group, to be paused and killed with it."""
    parent = os.getpid()
    variables |= {"RANK": str(rank), "WORLD_SIZE": str(request.ranks)}
    if request.may_fork and forking.can_fork():
        if child := forking.fork():
            return child
        try:
            _fork_server.end_with(parent)
            os.environ.update(variables)
            _serve(request, connection, rank)
        finally:
            os._exit(1)
    from assay._send import stream

    file = os.memfd_create("assay-check")
    try:
        stream.write(request, Path(f"/proc/self/fd/{file}"))
        code = "import sys; from assay._ranks.rank import main; main(*sys.argv[1:])"
        words = [parent, file, connection.fileno(), *map("=".join, variables.items())]
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", code, *map(str, words)],
            pass_fds=[file, connection.fileno()],
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
            },
            stdin=subprocess.DEVNULL,
        )
    finally:
        os.close(file)
    process.returncode = 0  # The caller waits for it.
    return process.pid


def main(parent: str, file: str, channel: str, *settings: str) -> NoReturn:
    """Of a rank that is no fork."""
    from assay._send import stream

    _fork_server.end_with(int(parent))
    session.CURRENT.in_worker = True
    variables = dict(setting.split("=", 1) for setting in settings)
    request = stream.read(Path(f"/proc/self/fd/{file}"), **variables)
    _serve(request, Connection(int(channel)), int(variables["RANK"]))


def _collectives() -> int:
    group: Any = dist.group.WORLD
    return 0 if group is None else int(group._get_sequence_number_for_group())


class _Voice:
    """Sends the answers, and meanwhile says where the main thread is."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self.busy_since: float | None = None
        threading.Thread(target=self._beat, args=(threading.get_ident(),), daemon=True).start()

    def answer(self, message: Any) -> None:
        with self._lock:
            self.busy_since = None
            self._connection.send_bytes(messages.encoded(message))

    def _beat(self, main_thread: int) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            with self._lock:
                if self.busy_since is None or time.monotonic() < self.busy_since + BEAT_SECONDS:
                    continue
                stack = traceback.extract_stack(sys._current_frames()[main_thread])
                busy = messages.Busy(place_in(stack), _collectives())
                try:
                    self._connection.send_bytes(messages.encoded(busy))
                except OSError:
                    os._exit(1)  # The worker has gone.


def _join(request: Request, order: messages.Join, rank: int) -> Any:
    torch.set_num_threads(order.threads)
    store = dist.TCPStore(order.host, order.port)
    if order.backend == "nccl":
        torch.backends.cudnn.enabled = order.cudnn
    dist.init_process_group(
        order.backend, store=store, rank=rank, world_size=request.ranks, timeout=_NEVER
    )
    return order.role(request, rank, *order.arguments)


def _serve(request: Request, connection: Connection, rank: int) -> NoReturn:
    voice, role = _Voice(connection), None
    while True:
        try:
            order = messages.receive(connection)
        except (EOFError, OSError):
            os._exit(0)
        voice.busy_since = time.monotonic()
        try:
            value = None
            if isinstance(order, messages.Join):
                role = _join(request, order, rank)
            else:
                value = getattr(role, order.method)(*order.arguments)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            voice.answer(messages.Done(value, _collectives()))
        except BaseException as error:
            voice.answer(messages.Failed(*explain(error)))
