"""Every op's derivatives, to second order: each jvp against central differences, and each vjp as
the adjoint of that jvp. Narrower floats and compiled code are then held to those derivatives."""

import os
import re
import zlib
from dataclasses import dataclass, field

import numpy as np
import pytest
from batches import dtype_text
from command import ops_of_graphs
from derivative_cases import CASES, WITH_GIVEN_DERIVATIVE, WITHOUT_DERIVATIVE, Varied

import frit

FULL = bool(os.environ.get("FRIT_TEST_FULL"))
STEP = 2.0**-20
WIDE = {"f": np.float64, "c": np.complex128}


def load(folder, lines, device="reference"):
    (folder / "p.frit").write_text("\n".join(["frit 1", *lines]))
    return frit.load(folder / "p.frit", device=device)


def listed(names):
    return ", ".join(f"%{name}" for name in names)


@dataclass
class Claim:
    """That `jvp` is the slope of `y` as each input moves along its tangent, and that `vjps`, one
    for each input, are what the adjoint makes of the cotangent."""

    order: int
    y: str
    tangents: dict
    jvp: str
    cotangent: str
    vjps: list


@dataclass
class Trial:
    """The text of a case and its derivatives. Names begin with `prefix`, so texts can be joined."""

    case: object
    dtype: type
    n: object = "n"
    prefix: str = "v"
    lines: list = field(default_factory=list)
    types: dict = field(default_factory=dict)
    ranges: dict = field(default_factory=dict)  # of the inputs
    claims: list = field(default_factory=list)

    def __post_init__(self):
        operands = [self.operand(each) for each in self.case.operands]
        text = f"{self.case.op} {listed(operands)} {self.case.attributes}"
        if self.case.then:
            text = f"{self.case.then} {listed(self.define(text))}"
        self.results = self.apply(text, self.case.results)

    def spelled(self, text):
        return re.sub(r"\bn\b", str(self.n), text)

    def define(self, text, count=1):
        names = [f"{self.prefix}{len(self.lines)}_{i}" for i in range(count)]
        self.lines.append(f"{listed(names)} = {self.spelled(text)}")
        return names

    def apply(self, text, count=1):
        names = self.define(text, count)
        self.lines += [f"output %{name}" for name in names]
        return names

    def input(self, dtype, shape, ends=(-1, 1)):
        (name,) = self.define(f"input {dtype_text(dtype)}[{','.join(map(str, shape))}]")
        self.types[name], self.ranges[name] = (np.dtype(dtype), shape), ends
        return name

    def operand(self, given):
        if not isinstance(given, Varied):
            return self.define(f"literal {given}")[0]
        kinds = {"f": np.finfo(self.dtype).dtype, "c": np.result_type(self.dtype, np.complex64)}
        dtype = kinds.get(given.kind, self.dtype)
        return self.input(dtype, given.shape, (given.low, given.high))

    def differentiate(self, folder, orders):
        """The jvp and the vjps of one order are the functions that the next differentiates, by
        the operands and by the tangents and cotangents too."""
        outputs = load(folder, self.lines).outputs
        self.types |= {each.name: (each.dtype, each.shape) for each in outputs}
        ys = [y for y in self.results if self.types[y][0].kind in WIDE]
        for order in range(1, orders + 1):
            tangents = {x: self.input(*self.types[x]) for x in list(self.ranges)}
            claims = [self.claim(order, y, tangents) for y in ys]
            self.claims += claims
            operands = sum(isinstance(each, Varied) for each in self.case.operands)
            ys = [y for each in claims for y in [each.jvp, *each.vjps[:operands]]]
        return self

    def claim(self, order, y, tangents):
        cotangent = self.input(*self.types[y])
        pairs = [name for pair in tangents.items() for name in pair]
        (jvp,) = self.apply(f"jvp {listed([y, *pairs])}")
        vjps = self.apply(f"vjp {listed([y, cotangent, *tangents])}", len(tangents))
        for new, old in zip([jvp, *vjps], [y, *tangents], strict=True):
            self.types[new] = self.types[old]
        return Claim(order, y, tangents, jvp, cotangent, vjps)

    def feeds(self, n):
        """The numbers depend on the case alone, so adding a case moves no other near a kink."""
        random = np.random.default_rng(zlib.crc32(str(self.case).encode()))
        feeds = {}
        for name, ends in self.ranges.items():
            dtype, shape = self.types[name]
            shape = [size_of(extent, n if self.n == "n" else self.n) for extent in shape]
            x, y = random.uniform(*ends, shape), random.uniform(-1, 1, shape)
            feeds[name] = np.asarray(x + 1j * y if dtype.kind == "c" else x, dtype)
        return feeds


def size_of(extent, n):
    """Extents are nearly Python."""
    return eval(str(extent).replace("/", "//"), {"n": n})


def run(program, feeds):
    return program.run({name: np.array(x) for name, x in feeds.items()})


def takes(case, dtype, folder):
    try:
        load(folder, Trial(case, dtype).lines)
    except ValueError as refusal:
        assert np.dtype(dtype).kind == "c" and re.search("c128|c64|complex", str(refusal))
        return False
    return True


def assert_near(got, wanted, tolerance, label):
    assert np.isfinite(wanted).all(), label
    scale = np.abs(wanted).max(initial=1)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, err_msg=label)


def check_claims(trial, program, n):
    feeds = trial.feeds(n)
    got, moved = run(program, feeds), {}
    for claim in trial.claims:
        label = f"{trial.case} in {trial.dtype.__name__}, n={n}: order {claim.order} of {claim.y}"
        if claim.order not in moved:
            moved[claim.order] = [
                run(
                    program, feeds | {x: feeds[x] + h * feeds[t] for x, t in claim.tangents.items()}
                )
                for h in (STEP, -STEP)
            ]
        ahead, behind = (each[claim.y] for each in moved[claim.order])
        assert_near(got[claim.jvp], (ahead - behind) / (2 * STEP), 2e-8, label)
        terms = [-np.vdot(feeds[claim.cotangent], got[claim.jvp]).real]
        for vjp, tangent in zip(claim.vjps, claim.tangents.values(), strict=True):
            assert (got[vjp].dtype, got[vjp].shape) == (feeds[tangent].dtype, feeds[tangent].shape)
            terms.append(np.vdot(got[vjp], feeds[tangent]).real)
        assert abs(sum(terms)) <= 1e-12 * max(1, *np.abs(terms)), label


def test_every_op_is_accounted_for():
    catalogue = ops_of_graphs()
    tried = {case.op for case in CASES}
    assert sorted([*tried, *WITHOUT_DERIVATIVE, *WITH_GIVEN_DERIVATIVE]) == sorted(catalogue)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_to_second_order(tmp_path, case):
    for dtype in filter(lambda dtype: takes(case, dtype, tmp_path), WIDE.values()):
        for n, sizes in (3, [3]), ("n", [2, 1, 0]):
            trial = Trial(case, dtype, n).differentiate(tmp_path, 2)
            program = load(tmp_path, trial.lines)
            for size in sizes:
                check_claims(trial, program, size)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_in_narrower_dtypes(tmp_path, case):
    for narrow, tolerance in (np.float32, 1e-5), (np.float16, 2e-2), (np.complex64, 1e-5):
        wide = WIDE[np.dtype(narrow).kind]
        if not takes(case, wide, tmp_path):
            continue
        trials = [Trial(case, dtype, 3).differentiate(tmp_path, 1) for dtype in (narrow, wide)]
        feeds = trials[0].feeds(3)
        got = run(load(tmp_path, trials[0].lines), feeds)
        widened = {name: x.astype(trials[1].types[name][0]) for name, x in feeds.items()}
        for name, wanted in run(load(tmp_path, trials[1].lines), widened).items():
            assert got[name].dtype == trials[0].types[name][0]
            assert_near(got[name], wanted, tolerance, f"{case} in {narrow.__name__}: {name}")


BATCHES = 40


@pytest.mark.parametrize("batch", range(BATCHES) if FULL else range(0, BATCHES, 10))
def test_compiled(tmp_path, batch):
    """The full suite has every case, and to second order."""
    trials = [
        Trial(case, dtype, [3, "n"][i % 2], f"{dtype_text(dtype)}_{i}_")
        for i, case in enumerate(CASES[batch::BATCHES])
        for dtype in WIDE.values()
        if takes(case, dtype, tmp_path)
    ]
    lines = [line for each in trials for line in each.differentiate(tmp_path, 1 + FULL).lines]
    reference, compiled = load(tmp_path, lines), load(tmp_path, lines, "cpu")
    for n in 5, 1:
        feeds = {name: x for each in trials for name, x in each.feeds(n).items()}
        got, wanted = run(compiled, feeds), run(reference, feeds)
        for trial in trials:
            for name in trial.types.keys() & wanted.keys():
                assert_near(got[name], wanted[name], 1e-11, f"{trial.case}, n={n}: {name}")
