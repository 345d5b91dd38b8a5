"""Every spelling that `frit ops --from` prints, executed as docs/coming-from.md explains it."""

import contextlib
import functools
import io
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from command import call, spellings
from spelling_cases import CASES, FRAMES, Drawn

import frit

SOURCES = ["thunder", "tenferro", "burn-base", "burn-float"]
FUNCTIONS = {
    "others": lambda axes, rank: [axis for axis in range(rank) if axis not in axes],
    "inverse": lambda order: [order.index(axis) for axis in range(len(order))],
    "shape_of": lambda nested: list(np.shape(nested)),
}
NARROW = {
    ml_dtypes.int4: "i4",
    ml_dtypes.int2: "i2",
    ml_dtypes.float8_e4m3fn: "f8e4m3",
    ml_dtypes.float8_e5m2: "f8e5m2",
    ml_dtypes.float4_e2m1fn: "f4e2m1",
}


@dataclass
class Type:
    dtype: str
    shape: list[int]
    ndim: int


def type_of(tensor):
    dtype = tensor.dtype
    name = "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
    return Type(NARROW.get(dtype.type, name), list(tensor.shape), len(tensor.shape))


def written(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


class Program:
    """The calls of many spellings in one program. Each call's values have a prefix of their own."""

    def __init__(self, path):
        self.path, self.lines, self.inputs = path, ["frit 1"], {}

    def load(self, results, device):
        outputs = [f"output {value}" for value in dict.fromkeys(results)]
        self.path.write_text("\n".join(self.lines + outputs))
        return frit.load(self.path, device=device)

    def add_input(self, name, array):
        self.inputs[name] = array
        self.lines.append(f"%{name} = input {type_of(array).dtype}{list(array.shape)}")
        return f"%{name}"

    def call(self, prefix, spelling, arguments, result_count):
        """Returns the values that hold the results."""
        scope, operands = {**FUNCTIONS, **arguments}, {}
        for name, given in arguments.items():
            if isinstance(given, np.ndarray):
                scope[name], operands[name] = type_of(given), [self.add_input(prefix + name, given)]
            elif f"%{name}..." in spelling or f"%{name}?" in spelling:
                items = enumerate(given or [])
                operands[name] = [self.add_input(f"{prefix}{name}{i}", x) for i, x in items]

        def values(match):
            found = operands.get(match[2], [f"%{prefix}{match[2]}"])
            return (match[1] or "") + ", ".join(found) if found else ""

        *statements, last = spelling.partition(" # ")[0].split("; ")
        if result_count and not last.startswith("%"):
            results = ", ".join(f"%result{i}" for i in range(result_count))
            statements, last = [*statements, f"{results} = {last}"], results
        for statement in statements if result_count else [*statements, last]:
            if abbreviation := re.fullmatch(r"(\w+) = \{(.*)\}", statement):
                scope[abbreviation[1]] = eval(abbreviation[2], scope)
                continue
            line = re.sub(r"\{(.*?)\}", lambda match: written(eval(match[1], scope)), statement)
            self.lines.append(re.sub(r"(, )?%(\w+)(\.\.\.|\?)?", values, line))
            if (made := re.match(r"%(\w+) =", line)) and re.search(rf"\b{made[1]}\.nd", spelling):
                program = self.load([f"%{prefix}{made[1]}"], "reference")
                scope[made[1]] = type_of(program.outputs[0])
        return re.sub(r"(, )?%(\w+)", values, last).split(", ") if result_count else []


def assert_agrees(got, expected):
    if isinstance(expected, Drawn):
        assert got.dtype == expected.dtype and list(got.shape) == expected.shape
        assert expected.is_plausible(got)
    elif got.dtype in (np.float32, np.float64, np.complex64, np.complex128):
        error = 16 * np.finfo(got.dtype).eps
        np.testing.assert_allclose(got, expected, rtol=error, atol=0, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def run_entries(path, source, names, device):
    """Returns each entry's results, paired with those expected."""
    program, calls = Program(path), []
    for name in names:
        for number, (function, arguments) in enumerate(CASES[source, name]):
            with np.errstate(all="ignore"):
                expected = function(*arguments.values())
            expected = expected if isinstance(expected, tuple) else (expected,)
            spelling = FRAMES.get(name, "{}").format(spellings(source)[name])
            results = program.call(f"{name}{number}_", spelling, arguments, len(expected))
            calls += [(name, *pair) for pair in zip(results, expected, strict=True)]
    inputs = {name: array.copy(order="K") for name, array in program.inputs.items()}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        outputs = program.load([value for _, value, _ in calls], device).run(inputs)
    if "PRINT" in names:
        assert printed.getvalue() == f"{inputs['PRINT0_x']}\n"
    if "COPY_" in names:
        np.testing.assert_array_equal(inputs["COPY_0_copy_to"], inputs["COPY_0_copy_from"])
    return [(name, outputs[value[1:]], expected) for name, value, expected in calls]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """One program for all the entries of a source."""
    path = tmp_path_factory.mktemp("spellings") / "all.frit"
    return functools.cache(lambda source: run_entries(path, source, spellings(source), "cpu"))


ENTRIES = [(source, name) for source in SOURCES for name in spellings(source)]


def test_the_entries_and_the_cases_match():
    assert set(ENTRIES) == set(CASES)


@pytest.mark.parametrize(("source", "name"), ENTRIES)
def test_on_the_evaluator(source, name, tmp_path):
    for _, got, expected in run_entries(tmp_path / "one.frit", source, [name], "reference"):
        assert_agrees(got, expected)


@pytest.mark.parametrize(("source", "name"), ENTRIES)
def test_compiled(source, name, compiled):
    for entry, got, expected in compiled(source):
        if entry == name:
            assert_agrees(got, expected)


@pytest.mark.parametrize("source", SOURCES)
def test_every_op_survives_being_stored(source, tmp_path):
    text, stored = tmp_path / "all.frit", tmp_path / "all.safetensors"
    run_entries(text, source, spellings(source), "reference")
    call("convert", text, "-o", stored)
    assert call("show", stored).stdout == call("show", text).stdout
