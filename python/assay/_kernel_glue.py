"""Presents Python kernels to the runner as AssayKernel."""

import ctypes
import itertools
from typing import Any

from assay import _abi, _arrays
from assay._errors import Misuse, report
from assay._kernel import Kernel
from assay._op import Output
from assay._plan import Plan, traits_to_abi


class KernelGlue:
    """Owns the C callbacks, so it must outlive the runner's use of them. Handles start at 1."""

    def __init__(self) -> None:
        self._kernels: list[Kernel] = []
        self._plans: dict[int, Plan] = {}
        self._handles = itertools.count(1)
        self._callbacks = {
            "prepare": _abi.Prepare(self._prepare),
            "run": _abi.Run(self._run),
            "collect": _abi.Collect(self._collect),
            "release": _abi.Release(self._release),
        }
        self._locate_callback = _abi.Locate(self._locate)

    def add(self, registry: _abi.Registry, kernel: Kernel) -> None:
        try:
            for dtype in kernel.dtypes.values():
                _arrays.library(kernel.arrays).check(dtype)
        except Misuse as error:
            raise Misuse(f"kernel `{kernel.name}` for {kernel.op.id}: {error}") from None
        outputs = {o.name for o in kernel.op.operands if isinstance(o, Output)}
        operands = [
            _abi.Operand(
                name.encode(),
                dtype.abi(),
                _abi.OUTPUT * (name in outputs) | _abi.OPTIONAL * (name in kernel.optional),
            )
            for name, dtype in kernel.dtypes.items()
        ]
        self._kernels.append(kernel)
        described = _abi.sized(
            _abi.Kernel,
            name=kernel.name.encode(),
            op=kernel.op.id.encode(),
            device=kernel.device.encode(),
            operands=_abi.array(_abi.Operand, operands),
            operand_count=len(operands),
            traits=ctypes.pointer(traits_to_abi(kernel.traits)),
            reads_constants=any(name in kernel.dtypes for name in kernel.setup or ()),
            self_=len(self._kernels),
            warms_up=True,
            knows_extension=kernel.op._extended,
            flags=kernel.flags,
            rival=kernel.rival.encode(),
            min_speedup=kernel.min_speedup,
            working_bytes=kernel.working_bytes,
            locate=_abi.Locate() if kernel.locate is None else self._locate_callback,
            **self._callbacks,
        )
        registry.add_kernel(registry.host, described)

    def _prepare(self, kernel: int, address: int, handle: Any) -> int:
        call = _abi.Call.from_address(address)
        try:
            plan = Plan(self._kernels[kernel - 1], call)
        except BaseException as error:
            return report(error, call.message)
        handle[0] = next(self._handles)
        self._plans[handle[0]] = plan
        return _abi.OK

    def _run(self, handle: int, address: int) -> int:
        call = _abi.Call.from_address(address)
        try:
            self._plans[handle].run(call)
        except BaseException as error:
            return report(error, call.message)
        return _abi.OK

    def _collect(self, handle: int, address: int, scrub: int) -> int:
        call = _abi.Call.from_address(address)
        try:
            self._plans[handle].collect(call, bool(scrub))
        except BaseException as error:
            return report(error, call.message)
        return _abi.OK

    def _locate(self, handle: int, address: int, layer: Any) -> int:
        call = _abi.Call.from_address(address)
        try:
            self._plans[handle].locate(call, layer.contents)
        except BaseException as error:
            return report(error, call.message)
        return _abi.OK

    def _release(self, handle: int) -> None:
        del self._plans[handle]
