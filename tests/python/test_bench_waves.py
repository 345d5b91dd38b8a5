"""How `make bench-gpu` shares out its rows and its time."""

import importlib
import os
import time
from functools import partial
from pathlib import Path

import pytest


@pytest.fixture
def waves(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("waves")


def test_a_row_that_fails_is_named_and_the_rest_are_measured(waves):
    rows = {
        "compiling fails": partial(int, "x"),
        "works": partial(partial, int, "3"),
        "dies": partial(os._exit, 1),
        "timing fails": partial(partial, int, "y"),
        "works later": partial(partial, int, "4"),
    }
    found = dict(waves.measure_all(rows, jobs=3, budget=600, each=1))
    assert (found.pop("works"), found.pop("works later")) == (3, 4)
    assert {name: str(failure).split()[-1] for name, failure in found.items()} == {
        "compiling fails": "'x'",
        "dies": "died",
        "timing fails": "'y'",
    }


@pytest.mark.parametrize("budget", [0, 0.4])
def test_rows_past_the_budget_are_cut(waves, budget):
    rows = dict.fromkeys("abc", partial(time.sleep, 1e6))
    found = dict(waves.measure_all(rows, jobs=2, budget=budget, each=0.01))
    assert list(found) == list(rows) and all(type(x) is TimeoutError for x in found.values())
