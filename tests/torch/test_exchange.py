"""Memory that frit's tensors share with PyTorch's."""

import pytest
import torch

import frit


def test_writes_pass_both_ways_and_waiting_ops_keep_the_old_elements():
    theirs = torch.arange(6.0).reshape(2, 3).T
    ours = frit.from_dlpack(theirs)
    doubled = ours * 2
    ours[0, 1] = 9
    theirs[2] = -1
    assert ours.tolist() == theirs.tolist() == [[0, 9], [1, 4], [-1, -1]]
    torch.from_dlpack(doubled).add_(1)
    assert doubled.tolist() == [[1, 7], [3, 9], [5, 11]]


def test_memory_that_does_not_hold_the_values_is_refused():
    conjugate = torch.tensor([1j]).conj()
    for x in conjugate, conjugate.imag:
        with pytest.raises(BufferError):
            frit.from_dlpack(x)
