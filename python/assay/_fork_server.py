"""Forks workers from an interpreter that has done its imports.

runner/worker/ipc/parent/process.h describes the other side.

Neither CUDA nor OpenMP survives a fork. Both start threads, so a process with one thread has
started neither, and no other process is forked.
"""

import ctypes
import importlib.util
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

_CHANNEL = 3
PRIVATE_FDS = range(_CHANNEL, 7)  # See runner/worker/ipc/protocol.h.
_START, _HAS_ENDED, _REAP = range(3)
_PR_SET_PDEATHSIG = 1


def can_fork() -> bool:
    # OpenBLAS ends its threads at a fork, and starts new ones when it needs them.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    for _ in range(10):
        if len(os.listdir("/proc/self/task")) == 1:
            return True
        time.sleep(0.005)
    return False


def die_with(parent: int) -> None:
    """Also leaves the parent's process group, so that Ctrl-C reaches the parent alone."""
    os.setpgid(0, 0)
    end_with(parent)


def end_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(127)


def _become_worker(server: int, fds: list[int], usual_fds: bool) -> None:
    die_with(server)
    first = _CHANNEL if usual_fds else max(map(int, os.listdir("/proc/self/fd"))) + 1
    os.environ["ASSAY_FIRST_FD"] = str(first)
    for number, fd in zip((1, 2, *range(first, first + len(PRIVATE_FDS))), fds, strict=True):
        os.dup2(fd, number, inheritable=number < _CHANNEL)
        os.close(fd)


def serve(descriptor: int | None = None, hasty: bool = False) -> None:
    """Returns only in the workers that it forks.

    A server that the runner has not started gets its `descriptor`, and leaves its other files open.
    A `hasty` one does not wait while a killed worker gives its memory back, which takes as long as
    a small test. It must be short-lived, and its workers must hold no GPU.
    """
    channel = socket.socket(fileno=descriptor or _CHANNEL)
    server = os.getpid()
    answer = 0  # The first one says that the server is ready.
    while True:
        channel.send(struct.pack("i", answer))
        request, fds, _, _ = socket.recv_fds(channel, 8, PRIVATE_FDS[-1])
        if not request:
            os._exit(0)
        verb, pid = struct.unpack("ii", request)
        if verb == _HAS_ENDED:
            answer = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        elif verb == _REAP:
            reaped, status = os.waitpid(pid, os.WNOHANG if hasty else 0)
            answer = status if reaped else signal.SIGKILL
        elif answer := os.fork():
            for fd in fds:
                os.close(fd)
        else:
            channel.detach()
            _become_worker(server, fds, usual_fds=descriptor is None)
            return


def after_importing(name: str, action: Callable[[], None]) -> None:
    """Calls `action` in the middle of whichever import first brings in the module `name`."""

    class Finder:
        def find_spec(self, wanted: str, path: object, target: object = None) -> Any:
            if wanted != name:
                return None
            sys.meta_path.remove(self)
            spec: Any = importlib.util.find_spec(name)
            if spec is not None:
                execute = spec.loader.exec_module

                def execute_and_act(module: object) -> None:
                    execute(module)
                    action()

                spec.loader.exec_module = execute_and_act
            return spec

    sys.meta_path.insert(0, Finder())
