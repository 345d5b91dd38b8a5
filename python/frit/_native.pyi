from collections.abc import Mapping
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Description: TypeAlias = tuple[str, np.dtype[Any], tuple[int | str, ...]]

__version__: str

@final
class Compiled:
    @property
    def inputs(self) -> tuple[_Description, ...]: ...
    @property
    def outputs(self) -> tuple[_Description, ...]: ...
    @property
    def written(self) -> tuple[bool, ...]: ...
    def run(
        self, inputs: Mapping[str, ArrayLike], out: dict[str, NDArray[Any]], /
    ) -> dict[str, NDArray[Any]]: ...

def compile(
    source: bytes,
    is_path: bool,
    device: str,
    target: str,
    strict: bool,
    sizes: tuple[tuple[str, int], ...],
    limits: tuple[tuple[str, int], ...],
    threads: int,
    /,
) -> Compiled: ...
def export(
    source: bytes,
    is_path: bool,
    folder: bytes,
    target: str,
    strict: bool,
    sizes: tuple[tuple[str, int], ...],
    limits: tuple[tuple[str, int], ...],
    prefix: str,
    shared: bool,
    /,
) -> None: ...

# A dtype, a shape, strides in elements or None for row-major order, and an address.
Memory: TypeAlias = tuple[str, tuple[int, ...], tuple[int, ...] | None, int]

@final
class Value:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int | str, ...]: ...

@final
class Graph:
    @property
    def input_names(self) -> tuple[str, ...]: ...
    @property
    def output_names(self) -> tuple[str, ...]: ...
    def set_origin(self, origin: str | None, /) -> None: ...
    def input(self, name: str, type: str, /) -> Value: ...
    def weight(self, name: str, copied: Memory, /) -> Value: ...
    def output(self, name: str, value: Value, /) -> None: ...
    def apply(
        self, op: str, operands: tuple[Value, ...], attributes: str, result_count: int, /
    ) -> tuple[Value, ...]: ...
    def vjp(
        self,
        outputs: tuple[Value, ...],
        cotangents: tuple[Value, ...],
        inputs: tuple[Value, ...],
        /,
    ) -> tuple[Value, ...]: ...
    def halves(self) -> tuple[Graph, Graph]: ...
    def show(self, stage: str, /) -> str: ...
    def compile(self, device: str, strict: bool, threads: int, /) -> Executable: ...

@final
class Executable:
    def run(self, inputs: list[Memory], outputs: list[Memory], threads: int, /) -> None: ...
