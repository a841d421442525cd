"""What passes between a worker and one of its ranks."""

import io
import pickle
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import torch


@dataclass
class Join:
    """The first order. The rank then makes `role(request, rank, *arguments)`."""

    host: str
    port: int
    backend: str
    threads: int
    cudnn: bool
    role: Any
    arguments: tuple[Any, ...]


@dataclass
class Order:
    method: str  #: Of the role.
    arguments: tuple[Any, ...]


@dataclass
class Done:
    value: Any
    collectives: int  #: How many the rank has begun.


@dataclass
class Busy:
    """A rank sends this at each beat until it is done."""

    place: str
    collectives: int


@dataclass
class Failed:
    status: int
    message: str


@dataclass
class Ended:
    """From the process that started a rank on another machine."""

    code: int  #: As os.waitstatus_to_exitcode gives it.


class _Pickler(pickle.Pickler):
    """A tensor goes by value, without the rest of its storage, and names no GPU."""

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.is_sparse:
            return None
        copy = value.detach().to("cpu", copy=True)
        data = copy.as_strided([copy.numel()], [1]).view(torch.uint8).numpy()
        return data, copy.dtype, tuple(copy.shape), copy.stride(), value.is_cuda


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, parts: Any) -> Any:
        data, dtype, shape, strides, on_gpu = parts
        flat = torch.empty(len(data) // dtype.itemsize, dtype=dtype, device="cpu")
        flat.view(torch.uint8).numpy()[:] = data
        return (flat.cuda() if on_gpu else flat).as_strided(shape, strides)


def encoded(message: Any) -> Any:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getbuffer()


def receive(connection: Connection) -> Any:
    """Raises EOFError or OSError once the other end has gone."""
    return _Unpickler(io.BytesIO(connection.recv_bytes())).load()
