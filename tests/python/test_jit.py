"""frit.jit and frit.trace. What a function does when it is called plainly is what is expected."""

import copy
import functools
import gc
import random
import types
import weakref
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from tensor_cases import ARRAYS, GROUPS, assert_same, evaluate

import frit

pytestmark = [pytest.mark.usefixtures("evaluator"), pytest.mark.filterwarnings("error")]

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True, slots=True)
class Layer:
    weight: np.ndarray
    name: str = "layer"


# ---- Meanings ----

# The shape of its result needs the values of the counts.
UNTRACEABLE = ("xp.repeat(a, j",)


@pytest.mark.parametrize("case", [case for group in GROUPS.values() for case in group])
def test_as_in_numpy(case):
    names = ", ".join(ARRAYS)
    function = frit.jit(eval(f"lambda {names}: {case}", {"xp": frit, "np": np}))
    if case.startswith(UNTRACEABLE):
        with pytest.raises(frit.TracingError):
            function(**ARRAYS)
        return
    assert_same(function(**ARRAYS), evaluate(case, np, ARRAYS))
    assert len(function.traces) == 1


@pytest.mark.parametrize("case", [case for group in GROUPS.values() for case in group][::3])
def test_with_symbolic_sizes(case):
    """The extents of 2, 3 and 4 grow by different amounts."""
    function = frit.jit(eval(f"lambda {', '.join(ARRAYS)}: {case}", {"xp": frit, "np": np}))
    for more in (1, 0, 2):
        sizes = {2: 2 + more, 3: 3 + 2 * more, 4: 4 + 3 * more}
        arrays = {k: np.resize(x, [sizes.get(n, n) for n in x.shape]) for k, x in ARRAYS.items()}
        try:
            expected = evaluate(case, np, arrays)
        except (ValueError, IndexError):
            with pytest.raises((ValueError, IndexError)):
                function(**arrays)
            continue
        if not case.startswith(UNTRACEABLE):
            assert_same(function(**arrays), expected, case)


def test_nests_strings_and_slices():
    frit.configure()

    def f(layers, batch, *, how="sum", rows=slice(None)):
        y = batch["x"][rows] @ layers[0].weight + batch["pair"].right
        return {"y": Layer(getattr(y, how)(), "out"), "rest": [Pair(None, how), batch["x"]]}

    arguments = [Layer(X.T)], {"x": frit.asarray(X), "pair": Pair("a", 2.0)}
    jitted = frit.jit(f)
    for keywords in [{}, {"how": "max"}, {"rows": slice(1, None)}, {}, {"how": "max"}]:
        got, expected = jitted(*arguments, **keywords), f(*arguments, **keywords)
        assert_same(got["y"].weight, expected["y"].weight)
        assert got["y"].name == "out" and got["rest"][0] == expected["rest"][0]
        assert got["rest"][1] is arguments[1]["x"]
    assert len(jitted.traces) == 3 and type(arguments[0][0].weight) is np.ndarray


def test_sizes_and_numbers_that_change_become_symbolic():
    frit.configure()

    def f(x, rate, step):
        scale = rate / (1 - 0.9**step) if rate > 0 else 0
        return (x[1:] - x[:-1]).reshape(-1)[step % 2 :] * scale / x.shape[0], step + 1

    jitted = frit.jit(f)
    for n in range(3, 20):
        arguments = np.arange(2.0 * n).reshape(n, 2) ** 2, 1 / n, n + 4
        got, expected = jitted(*arguments), f(*arguments)
        assert_same(got[0], expected[0])
        assert type(got[1]) is int and got[1] == expected[1]
    assert len(jitted.traces) == 2
    assert_same(jitted(arguments[0], -1.0, 5)[0], f(arguments[0], -1.0, 5)[0])
    assert jitted.explain().splitlines() == [
        "version 0 was compiled because it was the first call",
        "version 1 was compiled because x changed, and failed "
        "`check_tensor %1 type=f64[3,2] plain=true`",
        "version 2 was compiled because rate changed, and failed "
        '`check_compare %2, 0 relation=">"`',
    ]
    printed = str(jitted.traces[1])
    assert "check_tensor %1 type=f64[n0,2]" in printed and "input x0 f64[n0,2]" in printed
    assert "unpack_number" in printed


@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: x * n,
        lambda x, n: x / n if n else -x,
        lambda x, n: x + (isinstance(n, float) + 2 * isinstance(n, bool)),
        lambda x, n: x * float(n) + abs(n) + n // 2 + (n % 3) + (-n) ** 2,
        lambda x, n: sum(x for _ in range(int(n))) + x,
        lambda x, n: frit.copysign(x, n) + len(str(n)) + np.float32(2) * n,
    ],
)
def test_numbers_of_every_kind(f):
    jitted = frit.jit(f)
    for n in [1, 2, 3, 0, -2, -3, True, 1.0, 2.5, 0.0, -0.0, 3, 2.5]:
        assert_same(jitted(X, n), f(frit.asarray(X), n), str(n))


@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: x[[n % 3, 0]],
        lambda x, n: x * {int: 2}[type(n)],
        lambda x, n: x * np.prod([n, 1]),
        lambda x, n: x.astype(np.float32) * np.array([n / 7, 1])[0],
    ],
)
def test_what_takes_no_symbol_gets_the_number(f):
    jitted, x = frit.jit(f), np.array([3, 200, 7], np.uint8)
    for n in (2, 4, 300, -1):
        got, expected = jitted(x, n), f(x, n)
        assert got.dtype == expected.dtype and got.tolist() == expected.tolist()


def test_a_list_of_symbols_stays_open():
    jitted = frit.jit(lambda n: frit.asarray([[n, 1], [2, n / 2]]))
    for n in range(5):
        assert jitted(n).tolist() == [[n, 1], [2, n / 2]]
    assert len(jitted.traces) == 2


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, np.uint64])
def test_symbolic_bounds_may_lie_beyond_a_dtype(dtype):
    jitted, x = frit.jit(lambda x, n: frit.clip(x, -n, n)), np.array([0, 3, 100], dtype)
    for n in (1, 2, 50, 300):
        assert jitted(x, n).tolist() == [0, min(3, n), min(100, n)]
    assert len(jitted.traces) == 2


def test_a_symbolic_axis_that_is_empty_has_no_largest():
    jitted = frit.jit(frit.max)
    assert [int(jitted(np.arange(n))) for n in (2, 3)] == [1, 2]
    with pytest.raises(ValueError, match="no elements"):
        jitted(np.arange(0))


def test_memory_that_the_function_itself_shares():
    def reads(x):
        array = np.zeros(3, np.float32)
        shared = frit.from_dlpack(array)
        before = x + shared
        array[0] = 5
        return before + shared

    def writes(x):
        frit.from_dlpack(row)[0] = x[1, 1]

    row = np.zeros(3, np.float32)
    assert_same(frit.jit(reads)(X), X + np.float32([5, 0, 0]))
    with pytest.warns(RuntimeWarning, match="writes to memory"):
        frit.jit(writes)(X)
    assert row.tolist() == [4, 0, 0]


def test_integers_do_not_overflow():
    jitted = frit.jit(lambda n: n * n * n % 1000)
    for n in (2, 3, 2**40 + 1, -(2**30) - 7, 2**70, 5):
        assert jitted(n) == n**3 % 1000


def test_shapes_that_depend_on_data():
    frit.configure()
    jitted = frit.jit(lambda x: (x[x > 2] * 2, x[x > 2].shape[0]))
    for x in (X, X - 2, X - 9):
        assert_same(jitted(x), (x[x > 2] * 2, int(np.sum(x > 2))))
    assert len(jitted.traces) == 1


# ---- Nothing is stale ----

STATEFUL = """
import enum, numpy as np, frit
scale, table, bias, settings = 2, np.ones(3), frit.zeros(3), {"shift": [1]}
class Base:
    gain = 1
    def act(self, x): return x * self.gain
class Model(Base):
    def __init__(self): self.w = np.ones(3)
    @property
    def doubled(self): return self.w * 2
    def __call__(self, x): return self.act(x) + self.doubled
model = Model()
class Kind(enum.Enum):
    ONLY = [1]
    def weigh(self): return self.value[0] * heft
heft, members = 1, [Base(), Base()]
loose, frozen = {members[0]}, frozenset(members[1:])
def helper(x, power=1): return abs(x) ** power
def make():
    offset = 0.0
    def move(value):
        nonlocal offset
        offset = value
    def f(x):
        y = helper(x) * scale + np.sum(table) + bias + settings["shift"][0] + config.level
        y += Kind.ONLY.weigh() + sum(member.gain for member in loose | frozen)
        return model(y) + offset + getattr(config, "extra", 0)
    return f, move
f, move = make()
"""
CHANGES = [
    *("scale = 3", "scale = 4.5", "table[1] = 7", "table = np.zeros(5)", "bias += 1", "move(1.5)"),
    *("bias = frit.ones(1) * 3", "settings['shift'][0] = 9", "settings['shift'] = (2,)", "move(2)"),
    *("config.level = 6", "config.extra = 1", "Base.gain = 5", "model.gain = 6", "model.w[0] = 4"),
    *("heft = 2", "Kind.ONLY.value[0] = 3", "members[0].gain = 2", "members[1].gain = 3"),
    *("Model.act = lambda self, x: -x", "helper.__defaults__ = (2,)", "abs = lambda x: x - 1"),
    *("helper = lambda x: x", "model = lambda x: x * 3", "f.__code__ = f.__code__.replace()"),
]


def test_whatever_the_function_can_reach_is_guarded():
    config = types.ModuleType("config")
    config.level = 0
    scope = {"__name__": "stateful", "config": config}
    exec(STATEFUL, scope)
    jitted, x = frit.jit(scope["f"]), X - 3
    for change in ["pass", *CHANGES]:
        exec(change, scope)
        for _ in range(2):
            assert_same(jitted(x), scope["f"](frit.asarray(x)), change)
    assert len(jitted.traces) <= len(CHANGES)


def test_metaclasses_and_a_modules_getattr_are_guarded():
    rates = {"first": 1, "second": 1}

    class Meta(type):
        first = property(lambda _: rates["first"])

    class Settings(metaclass=Meta):
        pass

    module = types.ModuleType("settings")
    module.__getattr__ = lambda name: rates[name]
    by_class, by_module = frit.jit(lambda: Settings.first), frit.jit(lambda: module.second)
    for rate in (1, 2, 3):
        rates.update(first=rate, second=-rate)
        assert (by_class(), by_module()) == (rate, -rate)


def test_a_ufunc_of_a_python_function_is_not_cached():
    rates = [2.0]
    scaled = np.frompyfunc(lambda x: x * rates[0], 1, 1)
    jitted = frit.jit(lambda: scaled(3.0))
    with pytest.warns(RuntimeWarning, match="ufunc of a Python function"):
        assert jitted() == 6
    rates[0] = 5.0
    assert jitted() == 15


def test_functions_as_arguments_need_not_be_the_same_objects():
    jitted = frit.jit(lambda f, x: f(x))
    for n in range(10):
        assert_same(jitted(lambda x, n=n: x + n, X), X + n)
        assert_same(jitted(functools.partial(frit.sum, axis=n % 2), X), X.sum(n % 2))
    assert len(jitted.traces) <= 5


def test_the_same_array_twice():
    jitted, y = frit.jit(lambda a, b: a - 2 * b), X + 1
    assert_same([jitted(X, X), jitted(X, y), jitted(y, y)], [-X, X - 2 * y, -y])


class Counter:
    def __init__(self):
        self.steps, self.total, self.recent = 0, frit.zeros(3, dtype=np.float32), [X, X]
        self.cache = {"rows": np.zeros((8, 3), np.float32)}

    def step(self, x):
        self.cache["rows"][self.steps] = x[0]
        self.total += x[1]
        self.recent[1] = x * self.steps
        self.cache["last"] = self.total / (self.steps + 1)
        self.steps += 1
        x *= 2
        return self.total.sum()

    jitted_step = frit.jit(step)


def test_changes_are_written_back():
    frit.configure()
    plain, compiled = Counter(), Counter()
    x, y, rows = X.copy(), X.copy(), compiled.cache["rows"]
    for _ in range(8):
        assert_same(compiled.jitted_step(y), plain.step(x))
    assert_same([y, rows, compiled.total], [x, plain.cache["rows"], plain.total])
    assert_same([compiled.recent, compiled.cache["last"]], [plain.recent, plain.cache["last"]])
    assert compiled.steps == 8 and compiled.recent[0] is X and len(Counter.jitted_step.traces) <= 3


def test_numpys_scalars_are_rebound_and_not_changed():
    def f(state):
        before = state["count"]
        state["count"] += 2
        return state["count"] - before

    jitted, state = frit.jit(f), {"count": np.int64(0)}
    assert int(jitted(state)) == 2 and int(state["count"]) == 2
    program = frit.trace(f, {"count": np.int64(0)})
    assert program.run({"state.count": np.int64(5)})["output"] == 2 and not program.written_inputs


def test_asarray_copies_a_numpy_argument_as_it_does_without_tracing():
    def f(x, copy=None):
        y = frit.asarray(x, copy=copy)
        y += 1
        return y

    x = X.copy()
    assert_same([frit.jit(f)(x), x], [X + 1, X])
    assert not frit.trace(f, x).written_inputs
    assert_same([frit.jit(f)(x, copy=False), x], [X + 1, X + 1])


def test_a_symbolic_integer_does_not_wrap_when_it_is_assigned():
    jitted, x = frit.jit(lambda x, n: x.__setitem__(0, n)), np.zeros(1, np.int8)
    jitted(x, 2), jitted(x, 3)
    with pytest.raises(IndexError, match="does not fit in i8"):
        jitted(x, 300)
    assert x[0] == 3


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_keys_that_change_their_order(kind):
    def f(cache):
        cache["a"] = cache.pop("a") + 1

    cache = kind(a=X, b=X)
    with pytest.warns(RuntimeWarning, match="order of the keys of cache"):
        frit.jit(f)(cache)
    assert list(cache) == ["b", "a"] and cache["b"] is X
    assert_same(cache["a"], X + 1)


def test_a_slot_that_is_deleted_is_put_back_for_the_plain_call():
    class Box:
        __slots__ = ("item",)

    def f(box, batch):
        del box.item
        return batch["x"] + 1

    box, batch = Box(), {"x": X}
    box.item = 1
    with pytest.warns(RuntimeWarning, match="deletes 'item' from box"):
        assert_same(frit.jit(f)(box, batch), X + 1)
    assert not hasattr(box, "item") and batch["x"] is X


def test_functools_wraps_changes_only_the_name():
    inner = functools.wraps(np.negative)(frit.jit(lambda x: x + 1))
    assert_same(inner(X), X + 1)
    outer = functools.wraps(inner)(frit.jit(lambda x: x * 2))
    assert_same([outer(X), inner(X)], [X * 2, X + 1])
    assert len(outer.traces) == len(inner.traces) == 1
    assert_same(frit.jit(functools.wraps(inner)(lambda x: inner(x) * 3))(X), X * 3 + 3)


def test_writes_to_arrays_that_overlap():
    def f(a, b):
        a += 1
        return b * 1

    jitted, memory = frit.jit(f), np.zeros(4)
    assert jitted(memory[:2], memory[2:]).tolist() == [0, 0]
    assert jitted(memory[:2], memory[1:3]).tolist() == [2, 0] and memory.tolist() == [2, 2, 0, 0]


GENERATOR, LOG = np.random.default_rng(0), np.zeros(1)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda x: x + random.random(), "uses random"),
        (lambda x: x + np.random.rand(), "uses numpy.random"),
        (lambda x: x + GENERATOR.random(), "GENERATOR is a Generator"),
        (lambda x: x + LOG.__iadd__(1)[0], r"changes .*LOG"),
    ],
)
def test_what_cannot_be_guarded_is_not_cached(f, reason):
    jitted = frit.jit(f)
    with pytest.warns(RuntimeWarning, match=reason):
        first = jitted(X)
    assert isinstance(first, frit.Tensor) and first[0, 0] != jitted(X)[0, 0]
    assert not jitted.traces and "without tracing" in jitted.explain()


def test_versions_are_bounded():
    jitted = frit.jit(lambda x, word: x + len(word))
    with pytest.warns(RuntimeWarning, match="32 versions, and then word changed"):
        for n in range(40):
            assert_same(jitted(X, "a" * n), X + n)
    assert len(jitted.traces) == 32


# ---- Errors and lifetimes ----


def test_branching_on_a_traced_value_says_what_to_do():
    state = {"x": X, "count": 0}

    def f(state):
        state["count"] += 1
        return 1 if state["x"].sum() > 0 else 0

    with pytest.raises(frit.TracingError, match=r"a branch needs.*frit\.where") as caught:
        frit.jit(f)(state)
    assert any(entry.name == "f" for entry in caught.traceback)
    assert state["x"] is X and state["count"] == 0


def test_a_fault_names_its_line():
    jitted = frit.jit(lambda x, i: x[i])
    assert_same(jitted(X, np.array(1)), X[1])
    with pytest.raises(IndexError, match=r"test_jit\.py:\d+: "):
        jitted(X, np.array(2))


def test_a_traced_tensor_cannot_escape():
    kept = []
    frit.trace(lambda x: kept.append(x + 1) or x, X)
    with pytest.raises(frit.TracingError, match="made while tracing"):
        kept[0] * 2


def test_a_function_is_freed():
    def make():
        jitted = frit.jit(lambda x: x + len(box))
        box = [jitted]
        jitted(X)
        return weakref.ref(jitted)

    reference = make()
    gc.collect()
    assert reference() is None


def test_threads_share_a_function():
    weights = {"w": X.copy()}
    jitted = frit.jit(lambda weights, x: x @ weights["w"])

    def work(n):
        for _ in range(20):
            assert_same(jitted(weights, np.ones((n, 2), "f4")), np.ones((n, 2), "f4") @ X)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 9)))
    assert type(weights["w"]) is np.ndarray


# ---- frit.trace ----


def test_a_traced_program_runs_saves_and_exports(tmp_path):
    frit.configure()
    weight = np.linspace(0, 1, 900, dtype=np.float32).reshape(3, 300)

    def f(batch, gain):
        y = batch["x"][:, -3:] @ weight * gain
        return {"y": y / y.shape[0], "rest": (batch["x"].sum(1),)}

    program = frit.trace(f, {"x": X}, 2.0, axes={"batch.x": {0: "rows"}})
    assert [(info.name, info.shape) for info in program.inputs] == [("batch.x", ("rows", 3))]
    program.save(tmp_path / "f.safetensors")
    frit.export(program, tmp_path / "c")
    assert (tmp_path / "c" / "model.c").exists()
    x = np.ones((5, 3), np.float32)
    for loaded in (program, frit.load(tmp_path / "f.safetensors")):
        got, expected = loaded.run({"batch.x": x}), f({"x": x}, 2.0)
        assert_same([got["y"], got["rest.0"]], [expected["y"], expected["rest"][0]])


def test_a_traced_program_keeps_its_assumptions_and_its_writes():
    def f(x):
        x += 1
        return x if x.shape[0] < 4 else -x

    program, x = frit.trace(f, X, axes={"x": ["n"]}), copy.copy(X)
    assert_same([program.run({"x": x})["output"], x], [X + 1, X + 1])
    with pytest.raises(IndexError, match=r"assumption that \(n\) < 4"):
        program.run({"x": np.ones((4, 3), "f4")})
    with pytest.raises(frit.TracingError, match=r"x\.shape\[0\] instead of len"):
        frit.trace(lambda x: x / len(x), X, axes={"x": ["n"]})
    with pytest.raises(ValueError, match="the inputs are"):
        frit.trace(f, X, axes={"y": ["n"]})
    with pytest.raises(ValueError, match=r"two outputs are named 'a\.b'"):
        frit.trace(lambda x: {"a.b": x, "a": {"b": -x}}, X)


def test_objects_that_are_compared_by_identity():
    jitted = frit.jit(lambda x, y: x * 3 if x is y else x + y)
    x, y = frit.ones(1), frit.ones(1)
    assert [float(jitted(*pair)[0]) for pair in [(x, y), (x, x), (y, x)]] == [2, 3, 2]


def test_overlapping_arguments_do_not_compile_again():
    def shift(to, source):
        to[...] = source

    jitted, x = frit.jit(shift), np.arange(4.0)
    for _ in range(3):
        jitted(x[:3], x[1:])
    assert x.tolist() == [3] * 4 and len(jitted.traces) == 1
