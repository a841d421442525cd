"""A worker's side of its ranks: it gives them orders, and names one that fails."""

import contextlib
import functools
import os
import signal
import time
from collections.abc import Callable, Sequence
from multiprocessing import connection as connections
from typing import Any, ClassVar

import torch
import torch.distributed as dist

from assay import _abi
from assay._check.sides import Sides
from assay._errors import Failure, Unavailable
from assay._op import Shape
from assay._ranks import messages, rank
from assay._ranks.agreement import names_of

_WAITING_MARK = "\nassay-waiting: "  # See runner/worker/ipc/protocol.h.
_SILENT_BEATS = 4
_GRACE_SECONDS = 0.3  # For a rank's death to show after another has failed because of it.


def _death(number: int, code: int | None) -> Failure:
    if code == -signal.SIGKILL:
        why = "was killed with SIGKILL, as the system does when memory runs out"
        return Failure(_abi.OUT_OF_MEMORY, f"rank {number} {why}")
    how = "is gone" if code is None else f"ended its process with exit status {code}"
    if code is not None and code < 0:
        how = f"crashed with {signal.Signals(-code).name}"
    return Failure(_abi.CRASH, f"rank {number} {how}")


def _gpus() -> list[str]:
    """The runner may have shown this worker only one of them."""
    named = os.environ.get("ASSAY_RUN_GPUS") or os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",") if named else list(map(str, range(torch.cuda.device_count())))


class Team:
    _running: ClassVar["Team | None"] = None  # A worker keeps the ranks of its latest check.

    def __init__(self, sides: Sides, role: type[rank.Role], *arguments: Any) -> None:
        """Each rank makes `role(request, rank, *arguments)`."""
        self._sides, self._role, self._arguments = sides, role, arguments
        self._connections: list[Any] = []
        self._pids: dict[int, int] = {}
        self._settings: tuple[int, bool] | None = None
        self._store: Any = None

    def start(self, threads: int) -> None:
        """Does nothing if the ranks are there. They share the `threads`."""
        request = self._sides.request
        settings = max(threads // request.ranks, 1), torch.backends.cudnn.enabled
        if self._settings == settings:
            return
        if Team._running is not None:
            Team._running.stop()
        local = request.ranks if request.peers is None else 1
        if self._sides.on_gpu and len(_gpus()) < local:
            raise Unavailable(f"{local} ranks need a GPU each, and this run has {len(_gpus())}")
        Team._running = self
        for number in range(local):
            ours, theirs = connections.Pipe()
            with theirs:
                self._pids[number] = rank.start(request, theirs, number, **self._variables(number))
            self._connections.append(ours)
        host = "127.0.0.1"
        if request.peers is not None:
            host = request.peers.host
            self._connections += request.peers.start_ranks(request.is_baseline)
        self._store = dist.TCPStore(host, 0, is_master=True, wait_for_workers=False)
        backend = "nccl" if self._sides.on_gpu else "gloo"
        self._give(
            messages.Join(host, self._store.port, backend, *settings, self._role, self._arguments)
        )
        self._settings = settings

    def _variables(self, number: int) -> dict[str, str]:
        if self._sides.request.peers is not None:
            return {}
        variables = {"LOCAL_RANK": str(number), "GLOO_SOCKET_IFNAME": "lo"}
        if self._sides.on_gpu:  # Its own comes first, since the check's tensors are on the first.
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(_gpus()[number:] + _gpus()[:number])
        return variables

    def stop(self) -> None:
        for pid in self._pids.values():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        for connection in self._connections:
            connection.close()
        self._pids, self._connections, self._settings, self._store = {}, [], None, None
        Team._running = None

    def ask(self, method: str, *arguments: Any) -> list[Any]:
        """Each rank's answer, once the slowest has given its own. Raises Failure."""
        return self._give(messages.Order(method, arguments))

    def bare_call(self, dims: Shape, arrays: Sequence[Any]) -> Callable[[], Any]:
        """Gives a function to time, which has every rank call its own."""
        self.ask("bind", dims, arrays)
        return functools.partial(self.ask, "call")

    def _give(self, order: Any) -> list[Any]:
        encoded = messages.encoded(order)
        for connection in self._connections:
            with contextlib.suppress(OSError):  # The wait will find that it has gone.
                connection.send_bytes(encoded)
        try:
            return self._wait()
        except Failure:
            self.stop()
            raise

    def _next(self, number: int) -> Any:
        try:
            message = messages.receive(self._connections[number])
        except (EOFError, OSError):
            if number not in self._pids:
                raise _death(number, None) from None
            message = messages.Ended(
                os.waitstatus_to_exitcode(os.waitpid(self._pids.pop(number), 0)[1])
            )
        if isinstance(message, messages.Ended):
            raise _death(number, message.code)
        return message

    def _wait(self) -> list[Any]:
        reported = time.monotonic()
        latest: dict[int, tuple[float, Any]] = {}
        waiting = {connection: number for number, connection in enumerate(self._connections)}
        failure, give_up = None, 0.0
        while waiting and (failure is None or time.monotonic() < give_up):
            for connection in connections.wait(waiting, _GRACE_SECONDS):
                number = waiting[connection]
                message = self._next(number)
                latest[number] = time.monotonic(), message
                if not isinstance(message, messages.Busy):
                    del waiting[connection]
                if isinstance(message, messages.Failed) and failure is None:
                    failure = Failure(message.status, f"rank {number}: {message.message}")
                    give_up = time.monotonic() + _GRACE_SECONDS
            if waiting and time.monotonic() > reported + rank.BEAT_SECONDS:
                reported = time.monotonic()
                line = _hold_up(latest, list(waiting.values()))
                os.write(2, f"{_WAITING_MARK}{line}\n".encode(errors="replace"))
        if failure is not None:
            raise failure
        return [latest[number][1].value for number in range(len(self._connections))]


def _hold_up(latest: dict[int, tuple[float, Any]], waiting: list[int]) -> str:
    """Ranks that wait in a collective are not to blame, but one that has begun fewer of them is."""
    heard = time.monotonic() - _SILENT_BEATS * rank.BEAT_SECONDS
    if silent := [
        number for number in waiting if number not in latest or latest[number][0] < heard
    ]:
        return f"no word comes from {names_of(silent)}"
    counts = {number: message.collectives for number, (_, message) in latest.items()}
    behind = [number for number, count in counts.items() if count < max(counts.values())]
    if returned := [number for number in behind if number not in waiting]:
        return f"{names_of(returned)} returned without joining a collective that the others wait in"
    by_place: dict[str, list[int]] = {}
    for number in sorted(behind or waiting):
        by_place.setdefault(latest[number][1].place, []).append(number)
    return "it waits for " + ", and ".join(names_of(own) + place for place, own in by_place.items())
