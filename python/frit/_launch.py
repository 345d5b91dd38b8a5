"""Running a compiled program on tensors that stay on its GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

from frit import _native, _settings
from frit._arrays import conform, numpy_dtype
from frit._creation import asarray
from frit._devices import gpu_of, mixture
from frit._dlpack import Loan, take_from_gpu
from frit._tensor import Tensor


class _Launch:
    """One run. It keeps all that it has given an address of, until the work is queued."""

    def __init__(self, compiled: _native.Compiled, device: str) -> None:
        self._compiled, self._device = compiled, device
        self._loans: list[Loan] = []
        self._written: dict[int, Loan] = {}  # by id, so that a tensor given twice is one memory

    def _lend(self, x: Tensor, storage: _native.Storage) -> Loan:
        is_read_only = getattr(x._memory, "is_read_only", False)
        described = str(x._dtype_name), x.shape, None, storage.address
        self._loans.append(Loan(storage, x.device, *described, is_read_only))
        return self._loans[-1]

    def _take(self, x: Any) -> Loan:
        self._loans.append(take_from_gpu(x))
        return self._loans[-1]

    def _check_device(self, subject: str, x: Any) -> None:
        if (found := gpu_of(x) or "cpu") != self._device:
            raise mixture(subject, self._device, found)

    def read(self, subject: str, x: Any, keeps_strides: bool = False) -> Loan:
        """What is on the host is sent."""
        x = x if gpu_of(x) else asarray(x, device=self._device)
        self._check_device(subject, x)
        if not isinstance(x, Tensor):
            loan = self._take(x)
            if loan.strides is None or keeps_strides:
                return loan
            x = loan.tensor()
        x._check_readable("a program")
        return self._lend(x, x._storage(False))

    def write(self, subject: str, x: Any) -> Loan:
        self._check_device(subject, x)
        if isinstance(x, Tensor):
            x._check_readable("a program")
            x._check_whole()
            if id(x) not in self._written:
                storage = x._own_storage() if x._memory is None else x._storage(False)
                self._written[id(x)] = self._lend(x, storage)
        loan = self._written[id(x)] if isinstance(x, Tensor) else self._take(x)
        if loan.is_read_only:
            raise ValueError(f"{subject} is written, but its memory is read-only")
        return loan

    def run(self, inputs: list["_native.Memory"], given: Mapping[int, Loan]) -> dict[int, Tensor]:
        """Returns new tensors for the outputs that are not `given` memory, by their places."""
        made: dict[int, Tensor] = {}

        def place(index: int, dtype: str, shape: tuple[int, ...]) -> "_native.Memory":
            if index not in given:
                x = made[index] = _native.on_device(self._device, (dtype, shape, None, 0), None)
                return dtype, shape, None, x._storage(False).address
            if (found := given[index].shape) != shape:
                name = self._compiled.outputs[index][0]
                raise ValueError(f"output {name!r} has shape {shape}, but its tensor has {found}")
            return given[index].memory

        self._compiled.launch(self._device, inputs, place, 0)
        return made


def _check_dtype(subject: str, loan: Loan, dtype: Any) -> Loan:
    if (found := numpy_dtype(loan.dtype)) != dtype:
        raise TypeError(f"{subject} has dtype {found}, but in the model it has {dtype}")
    return loan


def run_by_name(
    compiled: _native.Compiled, device: str, inputs: Mapping[str, Any], out: Mapping[str, Any]
) -> dict[str, Any]:
    """With `out`, strides are passed on as they are, so that a cache can grow in place."""
    launch, memories, given = _Launch(compiled, device), [], {}
    for (name, dtype, _), is_written in zip(compiled.inputs, compiled.written, strict=True):
        subject, x = f"input {name!r}", inputs[name]
        if is_written:
            loan = launch.write(subject, x)
        else:
            loan = launch.read(subject, x if gpu_of(x) else conform(x, name, dtype), bool(out))
        memories.append(_check_dtype(subject, loan, dtype).memory)
    for index, (name, dtype, _) in enumerate(compiled.outputs):
        if name in out:
            subject = f"output {name!r}"
            given[index] = _check_dtype(subject, launch.write(subject, out[name]), dtype)
    made = launch.run(memories, given)
    names = (name for name, _, _ in compiled.outputs)
    return {name: out[name] if name in out else made[i] for i, name in enumerate(names)}


def run_in_order(compiled: _native.Compiled, device: str, inputs: Sequence[Any]) -> list[Any]:
    """For frit.jit, to which an integer is a size. Its programs write nothing, so may run again."""
    launch = _Launch(compiled, device)
    memories: list[_native.Memory] = [
        ("bool", (abs(x), 0), None, 0) if type(x) is int else launch.read("a call", x).memory
        for x in inputs
    ]
    try:
        made = launch.run(memories, {})
    except MemoryError:
        _native.configure(*_settings.current)  # which gives back what is kept for later ops
        made = launch.run(memories, {})
    return [made[i] for i in range(len(made))]
