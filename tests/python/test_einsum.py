"""The values of einsum against NumPy's, and the cost of its order against other searches."""

import itertools
import math
import random
import re

import ml_dtypes
import numpy as np
import opt_einsum
import pytest
from batches import Batch, load_call, on_each_device
from command import call


def attributes(equation, path=None):
    steps = "" if path is None else f" path={[place for step in path for place in step]}"
    return f'equation="{equation}"{steps}'


def add_case(batch, equation, shapes, dtypes=(np.float64,), wanted=None, path=None):
    """The elements are small whole numbers, so that every order gives the same bits."""

    def make(shape, dtype):
        real, imaginary = batch.random.integers(-2, 3, (2, *shape))
        return real + 1j * imaginary if np.dtype(dtype).kind == "c" else real.astype(dtype)

    operands = [
        batch.input(dtype, shape, lambda shape, dtype=dtype: make(shape, dtype))
        for shape, dtype in zip(shapes, itertools.cycle(dtypes))
    ]
    wanted = wanted or (lambda *arrays: np.einsum(equation, *arrays))
    batch.case("einsum", operands, attributes(equation, path), wanted)


def shapes_of(equation, sizes):
    return [[sizes[label] for label in term] for term in equation.split("->")[0].split(",")]


# ---- Values ----

FORMS = [
    ("ij,jk->ik", [7, 5], [5, 9]),
    (" i j , j k -> k i ", [7, 5], [5, 9]),
    ("ba,aB", [2, 3], [3, 4]),
    ("ji", [2, 3]),
    ("", []),
    (",i,->i", [], [3], []),
    ("ij->", [2, 3]),
    ("ii", [4, 4]),
    ("ijiji->ji", [3, 2, 3, 2, 3]),
    ("i,j->ji", [3], [4]),
    ("ij,ji->ij", [3, 4], [4, 3]),
    ("ia,ib,ic->cab", [5, 2], [5, 3], [5, 4]),
    ("bi,bi,bi,bj->bj", [2, 3], [2, 3], [2, 3], [2, 4]),
    ("...ij,...jk", [2, 1, 3, 4], [5, 4, 2]),
    ("i...j,j...->...i", [3, 2, 1, 4], [4, 5]),
    ("i...i", [3, 2, 3]),
    ("ij->...ji", [2, 3]),
    ("ij,ij->ij", [1, 3], [2, 1]),
    ("ij,jk->ik", [2, 1], [3, 4]),
    ("iij,jk->kij", [1, 1, 1], [1, 4]),
    ("ij,jk->ik", [2, 0], [0, 4]),
    ("ij,jk,kk->ik", [0, 3], [3, 0], [0, 0]),
    ("i,i", [1], [0]),
    ("ij,jk,kl->li", ["n", 3], [3, "m"], ["m", "n"]),
    ("iij,jk->ki", ["n", "n", "m"], ["m", 2]),
    ("ii->i", [1, "one"]),
    ("ij,jk->ik", [2, "one"], ["m", 5]),
    ("...i,...i->...", ["n", "one", 3], ["m", 3]),
]


@on_each_device
def test_each_form_agrees_with_numpy(tmp_path, device):
    batch = Batch()
    for equation, *shapes in FORMS:
        add_case(batch, equation, shapes)
    sizes = [{"n": n, "m": m, "one": 1} for n, m in [(4, 9), (1, 1), (0, 2), (3, 0)]]
    batch.compare(tmp_path, device, sizes)


@on_each_device
def test_forms_that_numpy_lacks(tmp_path, device):
    batch = Batch()
    for n in (3, 1, 0, "n"):
        add_case(batch, "i->ii", [[n]], wanted=np.diag)
    add_case(
        batch,
        "ijj,jk->kikjk",
        [[2, 3, 3], [3, 4]],
        wanted=lambda x, y: np.einsum("ijj,jk,ka,kb->aikjb", x, y, np.eye(4), np.eye(4)),
    )
    add_case(batch, "...i->i", [[2, 3, 4]], wanted=lambda x: x.sum((0, 1)))
    add_case(batch, "字β,βé", [[2, 3], [3, 4]], wanted=lambda x, y: (x @ y).T)
    add_case(batch, "😀z", [[2, 3]], wanted=np.transpose)
    batch.compare(tmp_path, device, [{"n": 5}])


@on_each_device
def test_dtypes_promote_before_anything_is_summed(tmp_path, device):
    batch = Batch()
    for dtypes in [*"bhiqBHIQfdFD", "?b", "Bh", "if", "dF"]:  # NumPy's codes
        add_case(batch, "iaj,jk,kl->li", [[3, 40, 5], [5, 6], [6, 2]], dtypes)
    batch.compare(tmp_path, device)


@pytest.mark.parametrize("name, dtype", [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_halves_are_rounded_once(tmp_path, name, dtype):
    arrays = np.random.default_rng(0).integers(0, 12, (3, 6, 6))
    program = load_call(tmp_path, "einsum", [f"{name}[6,6]"] * 3, attributes("ij,jk,kl"))
    got = program.run({f"x{i}": array.astype(dtype) for i, array in enumerate(arrays)})["y0"]
    assert got.dtype == dtype
    assert np.array_equal(got, np.linalg.multi_dot(arrays).astype(dtype))


def random_equation(dice, count, labels):
    terms = ["".join(dice.choices(labels, k=dice.randint(0, 4))) for _ in range(count)]
    used = sorted(set("".join(terms)))
    return terms, "".join(dice.sample(used, dice.randint(0, min(4, len(used)))))


def random_path(dice, count):
    return [dice.sample(range(left), 2) for left in range(count, 1, -1)]


@pytest.mark.parametrize("device, cases", [("reference", 600), ("cpu", 30)])
def test_random_equations_agree_with_numpy(tmp_path, device, cases):
    dice, batch = random.Random(cases), Batch()
    for _ in range(cases):
        sizes = {label: dice.choice([1, 2, 2, 3, 3, 4, 5, "n"]) for label in "abcdEF"}
        terms, output = random_equation(dice, dice.randint(1, 5), list(sizes))
        ellipsis, shapes = [dice.randint(2, 3), dice.randint(2, 3)], []
        for i, term in enumerate(terms):
            stretched = {label for label in term if dice.random() < 0.1}
            shapes.append([1 if label in stretched else sizes[label] for label in term])
            if dice.random() < 0.2:
                at = dice.randint(0, len(term))
                terms[i] = f"{term[:at]}...{term[at:]}"
                shapes[i][at:at] = [dice.choice([1, e, e]) for e in ellipsis[dice.randint(0, 2) :]]
        at = dice.randint(0, len(output))
        equation = ",".join(terms) + (dice.random() < 0.8) * f"->{output[:at]}...{output[at:]}"
        path = random_path(dice, len(terms)) if dice.random() < 0.3 else None
        add_case(batch, equation, shapes, [dice.choice(["f8", "f8", "f4", "c16"])], path=path)
    batch.compare(tmp_path, device, [{"n": 3}, {"n": 1}, {"n": 0}])


def lattice(rows, columns):
    """The terms of a square network, with a label for each bond."""
    bonds = {}
    terms = []
    for site in itertools.product(range(rows), range(columns)):
        near = [(site[0] + i, site[1] + j) for i, j in [(-1, 0), (0, -1), (0, 1), (1, 0)]]
        edges = [frozenset([site, n]) for n in near if 0 <= n[0] < rows and 0 <= n[1] < columns]
        terms.append("".join(opt_einsum.get_symbol(bonds.setdefault(e, len(bonds))) for e in edges))
    return terms


def test_a_network_of_hundreds_of_tensors_and_labels(tmp_path):
    batch, terms = Batch(), lattice(5, 60)
    equation = ",".join(terms) + "->"
    operands = [
        batch.input(np.float64, [2] * len(term), lambda shape: batch.random.uniform(1, 2, shape))
        for term in terms
    ]

    def wanted(*arrays):
        return opt_einsum.contract(equation, *arrays)

    batch.case("einsum", operands, attributes(equation), wanted, tolerance=1e-12)
    batch.compare(tmp_path, "reference")


@on_each_device
def test_intermediates_may_have_more_axes_than_a_tensor(tmp_path, device):
    batch = Batch()
    equation = "abcdefghiz,jklmnopqrz,rahdsxe,sucotk,qibmgvu,tfnplvjy->yzx"
    shapes = shapes_of(equation, dict.fromkeys(equation, 2) | {"y": 3, "h": "n"})

    def wanted(*arrays):
        return opt_einsum.contract(equation, *arrays)

    add_case(batch, equation, shapes, wanted=wanted, path=[(0, 1), (1, 4), (0, 3), (0, 2), (0, 1)])
    batch.compare(tmp_path, device, [{"n": 2}, {"n": 3}])


# ---- The order ----


def products(folder, equation, sizes, path=None):
    """The number of multiplications in each step, read from the graph that was built."""
    batch = Batch()
    add_case(batch, equation, shapes_of(equation, sizes), path=path)
    (folder / "order.frit").write_text("\n".join(["frit 1", *batch.lines]))
    shapes, counts = {}, []
    for line in call("show", folder / "order.frit").stdout.splitlines()[1:-1]:
        name, _, op, first, *_ = line.replace(", ", " ").split()
        shapes[name] = [int(extent) for extent in re.findall(r"\d+", line.rsplit("[")[-1])]
        if op in ("dot", "mul"):
            summed = re.findall(r"\d+", "".join(re.findall(r"left_sum=\S+", line)))
            counts.append(math.prod(shapes[name] + [shapes[first][int(axis)] for axis in summed]))
    return counts


def cost_of(path, terms, output, sizes):
    """Labels that one operand alone has are summed first, and are not counted."""
    everywhere = "".join("".join(set(term)) for term in terms) + output
    live, cost = [{label for label in term if everywhere.count(label) > 1} for term in terms], 0
    for step in path:
        labels = set().union(*(live.pop(place) for place in sorted(step, reverse=True)))
        cost += math.prod(sizes[label] for label in labels)
        live.append(labels & set(output).union(*live))
    return cost


def test_the_order_of_a_few_is_the_cheapest_of_all(tmp_path):
    dice = random.Random(0)
    for count in [3, 4, 5, 6] * 6:
        sizes = {label: dice.randint(2, 9) for label in "abcdefg"}
        terms, output = random_equation(dice, count, list(sizes))
        pairs = [itertools.combinations(range(left), 2) for left in range(count, 1, -1)]
        least = min(cost_of(path, terms, output, sizes) for path in itertools.product(*pairs))
        assert sum(products(tmp_path, f"{','.join(terms)}->{output}", sizes)) == least, terms


def cost_ratio(folder, equation, sizes, search):
    """Of frit's order over that of one of opt_einsum's searches."""
    terms, output = equation.split("->")
    shapes = shapes_of(equation, sizes)
    path, _ = opt_einsum.contract_path(equation, *shapes, shapes=True, optimize=search)
    return sum(products(folder, equation, sizes)) / cost_of(path, terms.split(","), output, sizes)


def random_network(count, seed):
    """Each label joins two tensors: a ring, and half as many bonds again across it."""
    dice, terms, sizes = random.Random(seed), [""] * count, {}
    ring = [(i, (i + 1) % count) for i in range(count)]
    for bond, pair in enumerate(ring + [dice.sample(range(count), 2) for _ in range(count // 2)]):
        label = opt_einsum.get_symbol(bond)
        sizes[label] = dice.randint(2, 4)
        for end in pair:
            terms[end] += label
    return ",".join(terms) + "->", sizes


def test_the_order_of_twelve_is_as_cheap_as_opt_einsums_best(tmp_path):
    for seed in range(5):
        assert cost_ratio(tmp_path, *random_network(12, seed), "dp") <= 1


def test_the_order_of_many_is_on_the_whole_as_cheap_as_opt_einsums_greedy_one(tmp_path):
    networks = [random_network(count, seed) for count in (20, 40, 60) for seed in range(3)]
    for terms in lattice(2, 100), lattice(8, 8):
        networks.append((",".join(terms) + "->", dict.fromkeys("".join(terms), 3)))
    ratios = [cost_ratio(tmp_path, *network, "greedy") for network in networks]
    assert math.prod(ratios) <= 1 and max(ratios) <= 2, ratios


def test_tensors_that_share_nothing_or_all_share_one_label(tmp_path):
    assert sum(products(tmp_path, ",".join("i" * 200) + "->i", {"i": 7})) == 199 * 7
    pairs = [opt_einsum.get_symbol(i // 2) for i in range(60)]
    assert sum(products(tmp_path, ",".join(pairs) + "->", dict.fromkeys(pairs, 5))) == 30 * 5 + 29


def test_a_given_path_is_followed(tmp_path):
    equation, sizes = "ab,bc,cd,de->ae", {"a": 2, "b": 3, "c": 5, "d": 7, "e": 11}
    counts = products(tmp_path, equation, sizes, [(3, 2), (1, 2), (0, 1)])
    assert counts == [5 * 7 * 11, 3 * 5 * 11, 2 * 3 * 11]
    assert products(tmp_path, "ab->ba", sizes, [(0,)]) == []


# ---- Refusals ----

PAIR = ["f32[2,3]", "f32[4,5]"]
REFUSALS = [
    (
        "ij,jk",
        PAIR,
        "label j has the extent 3 in operand 0, f32[2,3], and 4 in operand 1, f32[4,5]",
    ),
    ("é,é,é", ["f32[1]", "f32[2]", "f32[3]"], "é has the extent 2 in operand 1, f32[2], and 3 in"),
    ("ii", ["f32[1,3]"], "the label i has the extents 1 and 3 in operand 0, f32[1,3]"),
    ("...i,...j", PAIR, "axis -1 of the ellipsis has the extent 2 in operand 0, f32[2,3], and 4"),
    ("ij,k", PAIR, 'the term "k" has 1 label for operand 1, f32[4,5]'),
    ("i...jk,kl", PAIR, 'the term "i...jk" has 3 labels for operand 0, f32[2,3]'),
    ("ij,kl->im", PAIR, "the label m is in the output, but in no operand"),
    ("ij->i", PAIR, "the equation has 1 term for 2 operands"),
    ("...i...,kl", PAIR, 'the term "...i..." has two ellipses'),
    ("ij,k1", PAIR, '"1" is out of place at byte 4 of the equation'),
    ("i..,kl", PAIR, '"." is out of place at byte 1'),
    ("ij,kl->i,j", PAIR, '"," is out of place at byte 8'),
    ("ij,kl->i->i", PAIR, '"-" is out of place at byte 8'),
    ("i\\xe9,kl", PAIR, "the equation is not UTF-8"),
    ("i,i", ["bool[2]", "bool[2]"], "not defined for bool[2]"),
    ("i,i", ["f32[2]", "f8e4m3[2]"], "f8e4m3[2]"),
]


@pytest.mark.parametrize("equation, types, message", REFUSALS)
def test_a_malformed_einsum_is_refused(tmp_path, equation, types, message):
    with pytest.raises(ValueError, match=f"einsum: .*{re.escape(message)}"):
        load_call(tmp_path, "einsum", types, attributes(equation))


@pytest.mark.parametrize(
    "path, message",
    [
        ([(0, 1, 2)], "path has length 3, and should have 4"),
        ([(0, 1), (0, 2)], "step 1 of the path must name two of the 2 tensors that are left"),
        ([(1, 1), (0, 1)], r"step 0 .* unlike \(1, 1\)"),
        ([(-1, 0), (0, 1)], r"step 0 .* unlike \(-1, 0\)"),
    ],
)
def test_a_malformed_path_is_refused(tmp_path, path, message):
    with pytest.raises(ValueError, match=message):
        load_call(tmp_path, "einsum", ["f32[2]"] * 3, attributes("i,i,i", path))


def test_an_output_of_too_many_axes_is_refused(tmp_path):
    with pytest.raises(NotImplementedError, match="the output would have 17 axes"):
        load_call(tmp_path, "einsum", ["f32[2]"], attributes("i->" + "i" * 17))


def test_symbols_that_clash_are_refused_by_the_run(tmp_path):
    program = load_call(tmp_path, "einsum", ["f64[2,n]", "f64[m]"], attributes("ij,j"))
    with pytest.raises(
        ValueError, match=r"label j has the extent n in operand 0.* and m in .*3.*4"
    ):
        program.run({"x0": np.ones((2, 3)), "x1": np.ones(4)})
