"""frit.trace of a function or a module of PyTorch's."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.fx.experimental import _config

from frit._errors import Unguardable
from frit._program_tracer import ProgramTracer
from frit._snapshots import undo
from frit._torch.holdings import snapshots_from
from frit._torch.lowering import SYMBOLIC
from frit._torch.recording import Recorder, memory_of
from frit._torch.translation import Translation


class TorchProgramTracer(ProgramTracer):
    def __init__(self) -> None:
        super().__init__()
        self.recorder = Recorder(self)
        self._recording = ExitStack()
        self._names: dict[int, str] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """PyTorch is kept from assuming that no size is 1."""
        oblivious = _config.patch(backed_size_oblivious=True)
        with super().active(), torch.no_grad(), oblivious, self._recording:
            self._recording.enter_context(self.recorder.recording())
            yield

    def is_input(self, leaf: Any) -> bool:
        return isinstance(leaf, torch.Tensor)

    def stand_in(self, name: str, leaf: Any, shape: list[int | str]) -> Any:
        memory_of(leaf)
        return self.recorder.add_input(leaf, name, shape).tensor

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        owner = getattr(function, "__self__", function)
        if isinstance(owner, torch.nn.Module):
            named = [*owner.named_parameters(), *owner.named_buffers()]
            self._names = {id(x): name for name, x in named}
        self._recording.callback(undo, snapshots_from(function, args))
        try:
            return self.recorder.call(function, args, kwargs)
        except Unguardable as error:
            advice = "; if it is a module in training mode, call its eval()"
            raise NotImplementedError(f"frit cannot trace this, because {error}{advice}") from None

    def finish(self, outputs: dict[str, Any]) -> None:
        for name, y in outputs.items():
            if not isinstance(y, (torch.Tensor, *SYMBOLIC, int, float)):
                raise TypeError(
                    f"a program's outputs are tensors, but {name} is a {type(y).__name__}"
                )
        results = [
            torch.tensor(y) if type(y) in (bool, int, float) else y for y in outputs.values()
        ]
        written = [x for x in self.recorder.inputs if x.is_written]
        nodes = self.recorder.close([*results, *(x.tensor for x in written)])
        self._recording.close()
        values = Translation(self.recorder, self._names).translate(nodes)
        for name, value in zip(outputs, values, strict=False):
            self.graph.output(name, value)
        for x, value in zip(written, values[len(outputs) :], strict=True):
            self.graph.apply("copy", (value, x.value), "")
