"""Thunder's guard, unpack, pack and trace entries, each run as `frit ops --from` spells it."""

import re
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from command import spellings

import frit
from frit import _native

SPELLINGS = spellings("thunder", of_traces=True)
FAILS = object()


@dataclass
class Point:
    x: int
    y: int


class Module:
    """With the methods by which PyTorch's are read."""

    def __init__(self):
        self.weight, self.mean, self.child = object(), object(), object()

    def get_parameter(self, name):
        return {"weight": self.weight}[name]

    def get_buffer(self, name):
        return {"mean": self.mean}[name]

    def get_submodule(self, name):
        return {"child": self.child}[name]


class Learned(np.ndarray):
    requires_grad = True


def function_of(prologue, epilogue="%x = unpack_trivial\nreturn %x", constants=()):
    function = _native.Function()
    function._add(prologue, None, epilogue, constants)
    return function


def run(name, result_count=0, /, **given):
    """The entry's results as a tuple, or FAILS. `given` has its operands and its attributes."""
    lines, arguments = [], []

    def operand(match):
        value = given.get(match[1], [])
        names = []
        for item in value if match[2] == "..." or match[1] not in given else [value]:
            names.append(f"%a{len(arguments)}")
            arguments.append(item)
            lines.append(f"{names[-1]} = unpack_trivial")
        return ", ".join(names)

    text = re.sub(r"%(\w+)(\.\.\.|\?)?", operand, SPELLINGS[name].partition(" # ")[0])
    text = re.sub(r"\{(\w+)\}", lambda match: str(given[match[1]]).lower(), text)
    results = ", ".join(f"%r{i}" for i in range(result_count))
    lines += [f"{results} = {text}" if results else text, f"%all = pack_tuple {results}"]
    found = function_of("\n".join([*lines, "return %all"]))._try(*arguments)
    return found[0] if found else FAILS


ARRAY, MODULE = np.zeros((2, 3), np.float32), Module()
TYPE = {"dtype": "f32", "shape": [2, 3], "device": "cpu", "requires_grad": False}
LEARNED = {**TYPE, "t": ARRAY.view(Learned), "requires_grad": True}
WRONG = [{"dtype": "f64"}, {"shape": [2]}, {"shape": [3, 3]}, {"device": "cuda"}, {"t": 1.0}]
WRONG += [{"requires_grad": True}]
NAN = float("nan")

# For each guard, the operands that pass it and those that do not.
GUARDS = {
    "ASSERT_TENSOR_METADATA": (
        [
            {**TYPE, "t": ARRAY},
            {**TYPE, "t": frit.asarray(ARRAY)},
            {**TYPE, "t": ARRAY.astype(">f4")},
        ],
        [LEARNED, *({**TYPE, "t": ARRAY, **wrong} for wrong in WRONG)],
    ),
    "CHECK_TENSOR_SHAPE_AND_METADATA": (
        [LEARNED, {**TYPE, "t": ARRAY.T, "shape": "[n,2]"}],
        [{**TYPE, "t": ARRAY, **wrong} for wrong in [*WRONG, {"shape": "[n,n]"}]],
    ),
    "CHECK_NONE": ([{"x": None}], [{"x": 0}]),
    "CHECK_EMPTY": ([{"container": x} for x in ((), [], {})], [{"container": x} for x in ([0], 0)]),
    "CHECK_LITERAL_LIKE": ([{"x": 1, "literal": 1.0}], [{"x": 1, "literal": 2}]),
    "CHECK_TYPE": ([{"x": 1, "type": int}], [{"x": True, "type": int}]),
    "CHECK_INSTANCE": ([{"x": True, "types": [str, int]}], [{"x": 1.0, "types": [str, int]}]),
    "CHECK_NUMBER_TYPE_AND_VALUE": (
        [{"n": n, "value": m} for n, m in [(NAN, -NAN), (-0.0, 0.0), (2**70, 2**70), (1j, 1j)]],
        [{"n": n, "value": m} for n, m in [(1, 1.0), (1, True), (1.0, NAN), (1j, 2j), ("", "")]],
    ),
    "CHECK_BOOL_CONVERSION": (
        [{"n": n, "expected": bool(n)} for n in (0, 7, -0.0, NAN, 1j, False)],
        [{"n": n, "expected": not n} for n in (0, 7, 0.5)],
    ),
    "CHECK_STRING_VALUE": ([{"s": "a", "value": "a"}], [{"s": "a", "value": "b"}]),
    "CHECK_SLICE_VALUE": (
        [{"s": slice(1), "value": slice(1)}],
        [{"s": slice(1), "value": slice(2)}],
    ),
    "CHECK_LEN": ([{"container": {1: 2}, "length": 1}], [{"container": (1, 2), "length": 1}]),
    "ASSERT_COMPARE": (
        [{"a": 1, "op": op, "b": 2.0} for op in ("<", "<=", "!=")],
        [{"a": 1, "op": op, "b": 2.0} for op in (">", ">=", "==")],
    ),
    "UNPACK_EMPTY_DICT": ([{"dict": {}}], [{"dict": {1: 2}}]),
    "COMMENT": ([{"text": "# %nothing"}], []),
}

# For each op with results: its operands, those results, and operands on which it fails.
VALUES = {
    "PYTHON_VARS": ({"obj": Point(1, 2)}, [{"x": 1, "y": 2}], {"obj": 3}),
    "UNPACK_CACHE_INFO": ({}, [None], None),
    "UNPACK_ATTR": ({"obj": Point(1, 2), "key": "y"}, [2], {"obj": 1, "key": "y"}),
    "UNPACK_GETITEM": ({"obj": "abc", "key": -1}, ["c"], {"obj": "abc", "key": 3}),
    "UNPACK_NEXT": ({"iterator": iter([4])}, [4], {"iterator": iter([])}),
    "UNPACK_KEY": ({"dict": {(1, 2): [3]}, "key": (1, 2)}, [[3]], {"dict": {}, "key": 1}),
    "UNPACK_DICT_KEY": ({"dict": {"a": 1}, "key": "a"}, [1], {"dict": {}, "key": "a"}),
    "UNPACK_SEQUENCE": ({"sequence": range(2)}, [0, 1], {"sequence": range(3)}),
    "UNPACK_TUPLE": ({"tuple": (1, "a")}, [1, "a"], {"tuple": (1,)}),
    "UNPACK_LIST": ({"list": [5]}, [5], {"list": []}),
    **{
        f"UNPACK_{entry}": (
            {"module": MODULE, "name": name},
            [part],
            {"module": MODULE, "name": "z"},
        )
        for entry, name, part in [
            ("PARAMETER", "weight", MODULE.weight),
            ("BUFFER", "mean", MODULE.mean),
            ("SUBMODULE", "child", MODULE.child),
        ]
    },
    "UNPACK_THUNDER_MODULE": ({"module": MODULE}, [MODULE], None),
    "CONSTRUCT_TUPLE": ({"values": [1, "a"]}, [(1, "a")], None),
    "PACK_LIST": ({"values": [1, "a"]}, [[1, "a"]], None),
    "DATACLASS_NEW": ({"type": Point, "fields": ["y", 2, "x", 1]}, [Point(1, 2)], None),
}
OTHERS = {
    *("UNPACK_FUNCTION_OBJ", "UNPACK_ITER", "UNPACK_TRIVIAL", "PACK_BUFFER", "PACK_ATTR"),
    *("PACK_SETITEM", "DEL", "RETURN"),
}


def test_thunder_is_whole():
    assert SPELLINGS.keys() == {*GUARDS, *VALUES, *OTHERS}
    assert len(SPELLINGS) + len(spellings("thunder")) == 170


@pytest.mark.parametrize("name", GUARDS)
def test_guards(name):
    passing, failing = GUARDS[name]
    assert [run(name, **given) for given in passing] == [()] * len(passing)
    assert [run(name, **given) for given in failing] == [FAILS] * len(failing)


@pytest.mark.parametrize("name", VALUES)
def test_ops_with_results(name):
    given, results, failing = VALUES[name]
    assert run(name, len(results), **given) == tuple(results)
    assert failing is None or run(name, len(results), **failing) is FAILS


def test_roots():
    lines = [
        f"%{i} = {SPELLINGS[name]}"
        for i, name in enumerate(["UNPACK_FUNCTION_OBJ", "UNPACK_CACHE_INFO", "UNPACK_TRIVIAL"])
    ]
    returning = SPELLINGS["RETURN"].replace("%values...", "%0, %1, %2")
    unpacking = "".join(f"%{i} = unpack_trivial\n" for i in range(3))
    function = function_of(
        "\n".join([*lines, returning]), f"{unpacking}%all = pack_list %0, %1, %2\nreturn %all"
    )
    assert function._try(key=7) == ([function, ("key",), 7],)
    assert function._try(1, 2) == () and function._missed_line(0) == 0
    assert run("PYTHON_VARS", 1)[0]["name"] == "PYTHON_VARS"
    assert list(run("UNPACK_ITER", 1, obj={"a": 1})[0]) == ["a"]


def test_writes():
    module, point, items = Module(), Point(1, 2), [1, 2]
    run("PACK_BUFFER", module=module, name="mean", value=5)
    run("PACK_ATTR", obj=point, key="x", value=6)
    run("PACK_SETITEM", obj=items, key=1, value=7)
    assert (module.get_buffer("mean"), point, items) == (5, Point(6, 2), [1, 7])


def test_del_releases():
    class Holder:
        @property
        def fresh(self):
            made = Point(1, 2)
            self.reference = weakref.ref(made)
            return made

        @property
        def is_gone(self):
            return self.reference() is None

    for between, is_gone in [("", False), (SPELLINGS["DEL"].replace("%values...", "%x"), True)]:
        text = f"%x = unpack_attribute $0, $1\n{between}\n%y = unpack_attribute $0, $2\nreturn %y"
        constants = (Holder(), "fresh", "is_gone")
        assert function_of(text, constants=constants)._try() == (is_gone,)


def test_an_epilogue_raises_what_the_host_did():
    constants = (SimpleNamespace(), "absent")
    function = function_of("return", "%x = unpack_attribute $0, $1\nreturn %x", constants)
    with pytest.raises(AttributeError, match="absent"):
        function._try()


@pytest.mark.parametrize(
    ("prologue", "message"),
    [
        ("\n\nadd", "prologue:3: a trace has no op named add"),
        ("return %x", "%x is not defined"),
        ("return $0", "no constant"),
        ("%x = unpack_trivial\ndel %x\nreturn %x", "%x has been deleted"),
        ("%x = unpack_trivial\ncheck_length %x\nreturn %x", "its form is"),
        ("%x = unpack_trivial\ncheck_none %x length=1\nreturn %x", "its form is"),
        ("%x = unpack_trivial\n%y = pack_dict %x\nreturn %y", "its form is"),
        ("require condition=n < 3\nreturn", "nothing before gives n its size"),
        ("%x = unpack_trivial", "does not end in `return`"),
        ("return\nreturn", "nothing can follow"),
        ("return", "takes 1 arguments, but is passed 0"),
    ],
)
def test_bad_text_is_refused(prologue, message):
    with pytest.raises(ValueError, match=message):
        function_of(prologue)
