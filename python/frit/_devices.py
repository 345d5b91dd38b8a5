"""The names of the devices that tensors are on."""

import functools
import re
from typing import Any

DLPACK_CPU, DLPACK_CUDA, DLPACK_OPENCL = 1, 2, 4
_DLPACK_TYPES = {"cpu": DLPACK_CPU, "cuda": DLPACK_CUDA, "opencl": DLPACK_OPENCL}
GPU_KINDS = {DLPACK_CUDA: "cuda", DLPACK_OPENCL: "opencl"}


def numbered(kind: str, number: int) -> str:
    return f"{kind}:{number}" if number else kind


@functools.lru_cache
def _plain_name(name: str) -> str:
    match = re.fullmatch(r"cpu|(cuda|opencl)(?::([0-9]+))?", name)
    if not match:
        raise ValueError(
            f'tensors are on "cpu", "cuda", "opencl" or such as "cuda:1", not {name!r}'
        )
    return numbered(match[1], int(match[2] or 0)) if match[1] else name


def device_named(device: object, default: str = "cpu") -> str:
    """As `Tensor.device` has it, so that "cuda:0" is "cuda"."""
    return default if device is None else _plain_name(str(device))


def dlpack_device(name: str) -> tuple[int, int]:
    kind, _, number = name.partition(":")
    return _DLPACK_TYPES[kind], int(number or 0)


def gpu_of(x: Any) -> str | None:
    """The GPU that any library's array is on; None for all else."""
    kind, number = x.__dlpack_device__() if hasattr(type(x), "__dlpack_device__") else (None, 0)
    return numbered(GPU_KINDS[kind], number) if kind in GPU_KINDS else None


def mixture(subject: str, *devices: str) -> ValueError:
    return ValueError(f"{subject} mixes the devices {' and '.join(devices)}; move a tensor first")
