"""Makes the processes of torchrun or Slurm, which all call one check, into its ranks.

Only the first starts the runner. Each of the others listens for the runner's workers, starts a rank
for each that calls, and in the end gets the first one's outcome.
"""

import contextlib
import dataclasses
import datetime
import functools
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import connection as connections
from typing import Any

import torch.distributed as dist

from assay._check.request import Request
from assay._check.results import Results, Unchecked
from assay._errors import Misuse
from assay._ranks import messages, rank

Outcome = Results | BaseException
_MEETING = datetime.timedelta(minutes=10)
_POLL_SECONDS = 0.05
# The variables for a process's number and for their count. Both launchers need an address too.
_LAUNCHERS = (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))


@dataclass
class Peers:
    host: str  #: The first rank's, as the others reach it.
    addresses: list[tuple[str, int]]
    key: bytes

    def start_ranks(self, is_baseline: bool) -> list[Any]:
        opened = [connections.Client(address, authkey=self.key) for address in self.addresses]
        for connection in opened:
            connection.send(("start", is_baseline))
        return opened

    def tell(self, outcome: Outcome) -> None:
        for address in self.addresses:
            with connections.Client(address, authkey=self.key) as connection:
                connection.send(("end", outcome))


def _place() -> tuple[int, int] | None:
    if not {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
        return None
    for own, count in _LAUNCHERS:
        if own in os.environ and int(os.environ.get(count, 1)) > 1:
            return int(os.environ[own]), int(os.environ[count])
    return None


def _own_address() -> str:
    """That of the interface which leads to the first rank. No packet is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
        return str(probe.getsockname()[0])


@functools.cache
def _store(number: int, count: int) -> Any:
    """It is kept, as the first rank's may be the server that later checks need."""
    return next(dist.rendezvous("env://", number, count, timeout=_MEETING))[0]


def outcome(request: Request, judge: Callable[[Request], Outcome]) -> Outcome:
    """`judge` runs the check. Without a launcher, that is all."""
    # A fork would inherit a process group, and none of its threads.
    request = dataclasses.replace(request, may_fork=not dist.is_initialized())
    if (place := _place()) is None:
        return judge(request)
    number, count = place
    if count != request.ranks:
        raise Misuse(f"ranks={request.ranks}, and the launcher has started {count} processes")
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    store = dist.PrefixStore(f"assay/{attempt}/{request.op_name}", _store(number, count))
    if number > 0:
        return _serve(request, number, store)
    key = os.urandom(32)
    store.set("key", key.hex())
    addresses = [store.get(str(other)).decode().split() for other in range(1, count)]
    peers = Peers(_own_address(), [(host, int(port)) for host, port in addresses], key)
    result: Outcome = Unchecked("the check was interrupted on rank 0")
    try:
        result = judge(dataclasses.replace(request, peers=peers))
        return result
    finally:
        peers.tell(result)


def _serve(request: Request, number: int, store: Any) -> Outcome:
    key = bytes.fromhex(store.get("key").decode())
    running: dict[int, Any] = {}
    with socket.create_server((_own_address(), 0)) as server:
        store.set(str(number), " ".join(map(str, server.getsockname())))
        try:
            while True:
                _report_ended(running)
                if not connections.wait([server], _POLL_SECONDS):
                    continue
                connection = connections.Connection(server.accept()[0].detach())
                try:
                    connections.deliver_challenge(connection, key)
                    connections.answer_challenge(connection, key)
                    verb, detail = connection.recv()
                except (multiprocessing.AuthenticationError, EOFError, OSError):
                    connection.close()
                    continue
                if verb == "end":
                    return detail
                own = request.as_baseline() if detail else request
                running[rank.start(own, connection, number)] = connection
        finally:
            for pid in running:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _report_ended(running: dict[int, Any]) -> None:
    for pid in list(running):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with running.pop(pid) as connection, contextlib.suppress(OSError):
                code = os.waitstatus_to_exitcode(status)
                connection.send_bytes(messages.encoded(messages.Ended(code)))
