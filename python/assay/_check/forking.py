"""Forks a process that has used PyTorch, whose threads the copy will lack."""

import ctypes
import os
import queue
import sys
import threading
import warnings
from concurrent.futures import thread as pools
from typing import Any

_OMP_PAUSE_HARD = 2


def end_openmp_threads() -> bool:
    """Returns whether it could. In a fork, GNU OpenMP would wait for threads that are gone."""
    with open("/proc/self/maps") as maps:
        files = {line.split(maxsplit=5)[-1].strip() for line in maps if "/libgomp" in line}
    for file in files:
        pause = getattr(ctypes.CDLL(file), "omp_pause_resource_all", None)
        if pause is None or pause(_OMP_PAUSE_HARD) != 0:
            return False
    return True


def _thread_pools() -> list[Any]:
    """Each ThreadPoolExecutor that has threads, such as that of torch.compile."""
    workers = [t for t in threading.enumerate() if getattr(t, "_target", None) is pools._worker]
    return [pool for thread in workers if (pool := vars(thread)["_args"][0]()) is not None]


def _forget_threads(pool: Any) -> None:
    """In a fork it would hand its work to threads that are gone. Now it starts new ones."""
    pool._threads.clear()
    pool._idle_semaphore = threading.Semaphore(0)
    pool._work_queue = queue.SimpleQueue()


def can_fork() -> bool:
    torch = sys.modules.get("torch")
    if (torch and torch.cuda.is_available()) or {"jax", "cupy"} & sys.modules.keys():
        return False
    return end_openmp_threads()


def fork() -> int:
    busy_pools = _thread_pools()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It is about the other threads.
        child = os.fork()
    for pool in busy_pools if child == 0 else ():
        _forget_threads(pool)
    return child
