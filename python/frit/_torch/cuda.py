"""All that differs for PyTorch's CUDA tensors. Callers go through the module, so that tests can put
an emulator in the place of these."""

import functools
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from frit._devices import numbered


@functools.cache  # which also keeps the names alive for C
def device_name(device: torch.device) -> str | None:
    """frit's, or None if it lacks the device. PyTorch calls AMD's "cuda" too."""
    if device.type == "cuda" and not torch.version.hip:
        return numbered("cuda", device.index or 0)
    return "cpu" if device.type == "cpu" else None


def current_stream(device: torch.device) -> int:
    """This thread's CUstream, which is 0 for the default one."""
    return int(torch._C._cuda_getCurrentRawStream(device.index))


def address_of(x: torch.Tensor) -> int:
    """PyTorch and frit both use the device's primary context."""
    return int(x.data_ptr())


def allows_tf32() -> bool:
    """Only the setting for products counts, since that for convolutions is on unasked."""
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def plain_attention() -> Any:
    """A context in which attention is traced as ordinary ops, and not as a kernel of CUDA's own."""
    return sdpa_kernel(SDPBackend.MATH)
