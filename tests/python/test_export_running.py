"""The functions of model.h, and the same library as frit loads it."""

import itertools
import os
import re

import c_api as c
import numpy as np
import pytest
import safetensors.numpy
from command import call, refusal
from exports import (
    ARGUMENT,
    FAULT,
    MEMORY,
    OK,
    PROCESSOR,
    SIZES,
    WEIGHTS,
    Model,
    address,
    aligned,
    build_example,
    holding,
    quietly,
    run_example,
)

import frit

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def store(folder, text, **weights):
    path = folder / "program.safetensors"
    safetensors.numpy.save_file(weights, path, {"frit.version": "1", "frit.program": text})
    return path


def export(folder, text, weights=None, **options):
    path = store(folder, text, **(weights or {}))
    frit.export(path, folder, shared=True, **options)
    return path


# `tail` shrinks as k grows, so the largest sizes are not those that need the most memory.
LOOKUP = """frit 1
%x = input f32[n,8]
%ids = input i64[k]
%table = weight f32[5,8]
%w = weight f32[8,8]
%rows = take %table, %ids axis=0
%shift = sum %rows axes=[0]
%tail = slice %x starts=[k,0] shape=[n-k,8]
%products = matmul %tail, %w
%both = einsum %products, %products equation="ic,jc->ij"
%spread = softmax %both
%totals = sum %spread axes=[0]
%squares = square %totals
%total = sum %squares
%scaled = mul %x, %total
%y = add %scaled, %shift
output %y
"""
TABLE, W = normal(5, 8), normal(8, 8) / 4


def looked_up(x, ids):
    products = x[len(ids) :] @ W
    spread = np.exp(products @ products.T)
    total = ((spread / spread.sum(1, keepdims=True)).sum(0) ** 2).sum()
    return x * total + TABLE[ids].sum(0)


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lookup")
    export(folder, LOOKUP, {"table": TABLE, "w": W}, target=["native", "portable"])
    return folder


def check_lookup(model, n=6, k=2):
    x, ids, y = normal(n, 8), RANDOM.integers(0, 5, k), np.empty((n, 8), np.float32)
    assert model.run([n, k], [x, ids], [y]) == OK, model.message
    np.testing.assert_allclose(y, looked_up(x, ids), rtol=1e-4, atol=1e-5)


def test_a_tall_pile_of_buffers_has_a_bound_too(tmp_path):
    """The scans differ in length and are alive at once, so their offsets are named in levels."""
    lines, count = ["frit 1", "%x = input i64[n]", "%a0 = sum %x", "%b0 = sum %x"], 8
    for i in range(count):
        lines += [f"%p{i} = slice %x shape=[max(n-{i},0)]", f"%s{i} = scan %p{i}"]
        lines += [f"%u{i} = sum %s{i}", f"%a{i + 1} = add %a{i}, %u{i}"]
    for i in range(count):
        lines += [f"%m{i} = maximum %s{i}, %a{count}", f"%v{i} = sum %m{i}"]
        lines += [f"%b{i + 1} = add %b{i}, %v{i}"]
    path = export(tmp_path, "\n".join([*lines, f"output %b{count}"]), limits={"n": 200})
    assert "\nr0 = " in call("show", path, "--stage=plan").stdout
    model = Model(tmp_path, largest=[200])
    room = model.code.model_run_workspace_bytes(address(np.int64([200])), 1)
    macro = (tmp_path / "model.h").read_text().split("MODEL_RUN_WORKSPACE_BYTES(threads)")[1]
    assert sum(map(int, re.findall(r"(\d+)u", macro)[:2])) == room
    guarded, y = aligned(room + 4096), np.empty((), np.int64)
    model.use(guarded[:room])
    for n in 0, 3, 65, 200:
        x = RANDOM.integers(-9, 9, n)
        scans = [x[: max(n - i, 0)].cumsum() for i in range(count)]
        floor = x.sum() + sum(map(np.sum, scans))
        assert model.run([n], [x], [y]) == OK, model.message
        assert y == x.sum() + sum(np.maximum(scan, floor).sum() for scan in scans)
    assert (guarded[room:] == 0xA5).all()


def test_narrow_tensors_are_passed_as_their_bits(tmp_path):
    text = "frit 1\n%h = input f16[3]\n%q = input i4[3]\n%w = convert %q dtype=f16\n"
    export(tmp_path, text + "%y = add %h, %w\noutput %y\n")
    header = (tmp_path / "model.h").read_text()
    assert all(line in header for line in ["const uint16_t *h;", "const uint8_t *q;"])
    h, q, y = np.float16([0.5, 1, 2]), np.uint8([0xF1, 0x07]), np.empty(3, np.float16)
    assert Model(tmp_path).run([], [h, q], [y]) == OK and y.tolist() == [1.5, 0, 9]


def test_the_workspace_of_the_largest_sizes_serves_all_smaller_ones(lookup):
    model = Model(lookup, largest=[90, 90])
    room = model.code.model_run_workspace_bytes(address(np.int64([90, 90])), 1)
    guarded = aligned(room + 4096)
    model.use(guarded[:room])
    for k, n in itertools.combinations_with_replacement([0, 1, 7, 8, 33, 64, 89, 90], 2):
        check_lookup(model, n, k)
    assert (guarded[room:] == 0xA5).all()
    for largest, threads in ([-1, 0], 1), ([2**48, 1], 1), ([1, 1], 1025):
        assert model.code.model_workspace_bytes(address(np.int64(largest)), threads) == 0


def test_bad_runs_are_refused_before_any_kernel(lookup):
    model = Model(lookup, largest=[6, 6])
    x, ids, y = normal(6, 8), np.int64([0, 1]), np.zeros((6, 8), np.float32)
    crooked = aligned(y.nbytes + 1)[1:]
    for status, complaint, sizes, inputs, output in [
        (SIZES, "is negative (given f32[n,8]) (n is 1; k is 2)", [1, 2], [x, ids], y),
        (SIZES, "from 0 to 2^48", [-1, 0], [x, ids], y),
        (SIZES, "2^48 elements", [2**40, 0], [x, ids], y),
        (MEMORY, f"the workspace has {model.workspace.size} bytes", [600, 2], [x, ids], y),
        (ARGUMENT, 'input "ids" is NULL', [6, 2], [x, None], y),
        (ARGUMENT, 'output "y" is not aligned', [6, 2], [x, ids], crooked),
        (ARGUMENT, 'output "y" is written, and input "x" overlaps it', [6, 2], [x, ids], x),
        (ARGUMENT, "overlaps the workspace", [6, 2], [x, ids], model.workspace),
    ]:
        assert model.run(sizes, inputs, [output]) == status and complaint in model.message
    assert not y.any()
    assert model.run([6, 2], [x, np.int64([1, 5])], [y]) == FAULT
    assert "take: index 5 is out of range for an axis of extent 5" in model.message
    check_lookup(model)
    assert model.message == ""


def test_weights_that_are_not_the_codes_are_refused(lookup, tmp_path):
    model = Model(lookup, largest=[6, 6])
    own = model.weights
    frit.export(store(tmp_path, LOOKUP.replace("= add", "= sub"), table=TABLE, w=W), tmp_path)
    for status, complaint, weights in [
        (WEIGHTS, "another program", holding((tmp_path / "model.weights").read_bytes())),
        (WEIGHTS, "not the contents", holding((lookup / "program.safetensors").read_bytes())),
        (WEIGHTS, "not the contents", holding(own[:50])),
        (WEIGHTS, f"have {len(own) - 4} bytes, and should have {len(own)}", holding(own[:-4])),
        (WEIGHTS, "cut short or damaged", holding(own + bytes(8))),
        (ARGUMENT, "not aligned", holding(bytes(4) + own)[4:]),
    ]:
        assert model.prepare(weights) == status and complaint in model.message
    for place in range(len(own)):
        damaged = holding(own)
        damaged[place] ^= 0x10
        assert model.prepare(damaged) == WEIGHTS
    assert model.prepare(holding(own), aligned(model.prepared.size - 1)) == MEMORY
    assert model.prepare(holding(own), aligned(model.prepared.size + 8)[8:]) == ARGUMENT
    model.context.target = b"neon512"
    assert model.prepare(holding(own)) == PROCESSOR and "neon512" in model.message
    check_lookup(model)


def test_prepared_weights_can_be_moved_and_are_only_read(lookup, tmp_path):
    model = Model(lookup, largest=[6, 6])
    model.context.target = b"portable"
    weights = holding(model.weights)
    assert model.prepare(weights) == OK
    model.prepared.tofile(tmp_path / "prepared")
    weights[:] = model.prepared[:] = 0xFF
    assert model.run([0, 0], [None, None], [None]) == WEIGHTS
    mapped = np.memmap(tmp_path / "prepared", mode="r")
    model.context.prepared, model.context.target = address(mapped), None
    check_lookup(model)
    assert model.context.target == b"portable"


# ---- Libraries in frit ----


def test_frit_loads_a_library_with_no_compiler(lookup, tmp_path, monkeypatch):
    inputs = {"x": normal(7, 8), "ids": np.int64([4, 0, 4])}
    wanted = {
        target: frit.load(lookup / "program.safetensors", target=target).run(inputs)["y"].tobytes()
        for target in ("native", "portable")
    }
    monkeypatch.setenv("CC", "/no/compiler")
    monkeypatch.setenv("FRIT_CACHE_DIR", "/dev/null/no-cache")
    library = lookup / "model.so"
    for target, sizes in ("native", {}), ("portable", {}), ("native", {"n": 7}):
        program = frit.load(library, target=target, sizes=sizes)
        assert program.run(inputs)["y"].tobytes() == wanted[target]
    with pytest.raises(IndexError, match="index 9 is out of range"):
        program.run(inputs | {"ids": np.int64([9])})
    with pytest.raises(ValueError, match="k is 8"):
        program.run(inputs | {"ids": np.zeros(8, np.int64)})
    assert "y: f32[3,8]" in call("run", library, "--random", "--shape", "n=3").stdout
    call("check", library, "--shape", "n=9", "--shape", "k=2")
    assert "when it is exported" in refusal("run", library, "--random", "--strict")
    assert "has code for" in refusal("run", library, "--random", "--target", "portable512")


def test_a_library_that_is_not_whole_is_refused(lookup, tmp_path):
    library, code = tmp_path / "model.so", (lookup / "model.so").read_bytes()
    mark = code.index(b"library, version 1")
    for contents, complaint in [
        (code, "model.weights: No such file"),
        (code[: mark + 100], "cut short"),
        (code.replace(b"frit's exported", b"somebody else's"), "is not a library that"),
        (code.replace(b"library, version 1", b"library, version 2"), "another format"),
    ]:
        library.write_bytes(contents)
        assert complaint in refusal("run", library, "--random")
    library.write_bytes(code)
    frit.export(lookup / "model.weights", tmp_path, sizes={"k": 1})
    assert "with other shapes" in refusal("run", library, "--random")


def test_a_library_that_is_exported_over_is_loaded_afresh(tmp_path):
    programs = []
    for op in "neg", "abs":
        export(tmp_path, f"frit 1\n%x = input i32[]\n%y = {op} %x\noutput %y\n")
        programs.append(frit.load(tmp_path / "model.so"))
    assert [program.run({"x": np.int32(3)})["y"] for program in programs] == [-3, 3]


# ---- Training, extents from data, caches and loops ----

STEP = """frit 1
%x = input f32[batch,6]
%b = input f32[4]
%w = weight f32[6,4]
%scale = weight f32[4]
%product = matmul %x, %w
%scaled = mul %product, %scale
%error = add %scaled, %b
%squares = square %error
%loss = mean %squares
%rate = literal f32[] 0.125
%one = literal f32[] 1
%dw, %db = vjp %loss, %one, %w, %b
%w_step = mul %dw, %rate
%b_step = mul %db, %rate
%new_w = sub %w, %w_step
%new_b = sub %b, %b_step
%kept_w = copy %new_w, %w
%kept_b = copy %new_b, %b
output %loss
"""


def test_training_goes_as_in_frit_and_the_weights_come_back(tmp_path):
    x, b, w, scale = normal(10, 6), normal(4), normal(6, 4), normal(4)
    graph, path = c.graph_parse(STEP.encode(), None), tmp_path / "step.safetensors"
    for name, array in (b"w", w), (b"scale", scale):
        shape = np.int64(array.shape)
        c.weights_add(
            c.graph_weights(graph), name, c.F32, array.ndim, address(shape), address(array)
        )
    assert c.export(graph, None, os.fsencode(tmp_path), None) == 0, c.graph_error(graph)
    c.graph_save(graph, os.fsencode(path))
    c.graph_free(graph)
    frit.export(path, tmp_path / "shared", shared=True)
    folder = build_example(tmp_path, tmp_path / "empty", "gcc", "-O2")
    words = "batch=10", "--runs=5", "--save=trained.weights"
    got = run_example(folder, {"x": x, "b": b}, ["loss", "b.new"], *words)
    for program in frit.load(path), frit.load(tmp_path / "shared" / "model.so"):
        bias = b.copy()
        losses = [program.run({"x": x, "b": bias})["loss"] for _ in range(5)]
        assert got == {"loss": losses[-1].tobytes(), "b.new": bias.tobytes()}
    sixth = program.run({"x": x, "b": bias.copy()})["loss"]
    resumed = run_example(folder, {"x": x, "b": bias}, ["loss"], "trained.weights", "batch=10")
    assert resumed["loss"] == sixth.tobytes()
    assert frit.load(folder / "trained.weights").run({"x": x, "b": bias})["loss"] == sixth

    for _ in range(5):
        slope = 2 * (x @ w * scale + b) / 40
        w, b = w - 0.125 * x.T @ (slope * scale), b - 0.125 * slope.sum(0)
    trained = safetensors.numpy.load_file(folder / "trained.weights")
    np.testing.assert_allclose(trained["w"], w, rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(trained["scale"], scale)


COUNTING = """frit 1
%x = input f32[n]
%count = input i64[]
read_extent %count value=kept
%grid = broadcast %x shape=[kept,n]
%y = cumulative_sum %grid axis=0
output %y
"""


def test_extents_from_data_are_held_to_their_limits(tmp_path):
    export(tmp_path, COUNTING, limits={"kept": 6})
    model, program = Model(tmp_path, largest=[3, 0]), frit.load(tmp_path / "model.so")
    x, y = np.float32([1, 2, 3]), np.zeros((6, 3), np.float32)
    for count in 6, 0, 2:
        wanted = np.outer(np.arange(1, count + 1), x)
        assert model.run([3, -99], [x, np.array(count)], [y]) == OK and model.sizes[1] == count
        np.testing.assert_array_equal(y[:count], wanted)
        np.testing.assert_array_equal(program.run({"x": x, "count": np.array(count)})["y"], wanted)
    described = np.zeros(6, np.int64)  # two names; the bits and rank; the shape; the bytes
    assert model.code.model_describe_output(address(model.sizes), 0, address(described)) == OK
    assert list(described[3:]) == [2, 3, y.nbytes]
    assert model.run([3, 0], [x, np.array(7)], [y]) == FAULT
    assert model.message == '"kept" is past its stated limit of 6 (n is 3; kept is 7)'
    with pytest.raises(IndexError, match="past its stated limit"):
        program.run({"x": x, "count": np.array(7)})


DECODER = """frit 1
%keys = input f32[2,past,8]
%new = input f32[2,1,8]
%cross = input f32[2,8]
%ring = input f32[3,8]
%places = input i64[2]
%next_ring = scatter %ring, %places, %cross axis=0
%all_keys = concat %keys, %new axis=1
%total = sum %all_keys axes=[1]
%y = mul %total, %cross
output %y
output %all_keys
output same = %cross
output %next_ring
"""


def test_a_cache_grows_in_place(tmp_path):
    export(tmp_path, DECODER)
    assert "keys and all_keys, along axis 1" in (tmp_path / "model.h").read_text()
    model, program = Model(tmp_path, largest=[5, 0]), frit.load(tmp_path / "model.so")
    news, cross, y = normal(2, 5, 8), normal(2, 8), np.empty((2, 8), np.float32)
    cache, other = np.zeros((2, 2, 5, 8), np.float32)
    ring, places = np.ones((3, 8), np.float32), np.int64([2, 0])
    rest = cross, ring, places
    for past in range(5):
        new = news[:, past : past + 1].copy()
        assert model.run([past, 5], [cache, new, *rest], [y, cache, cross, ring]) == OK, (
            model.message
        )
        np.testing.assert_allclose(y, news[:, : past + 1].sum(1) * cross, rtol=1e-5, atol=1e-6)
        given = {
            "keys": other[:, :past],
            "new": new,
            "cross": cross,
            "ring": ring,
            "places": places,
        }
        assert (program.run(given, out={"all_keys": other[:, : past + 1]})["y"] == y).all()
    assert (cache == news).all() and (other == news).all()
    assert (ring == [cross[1], np.ones(8), cross[0]]).all()

    apart, same = np.empty_like(news), np.empty_like(cross)
    assert model.run([4, 0], [news[:, :4].copy(), new, *rest], [y, apart, same, ring]) == OK
    assert (apart == news).all() and (same == cross).all()
    for sizes, output, complaint in [
        ([5, 5], cache, "does not suit the capacity"),
        ([4, 5], apart, "is not where its input is"),
        ([4, 0], cache, 'input "keys" overlaps it'),
    ]:
        assert model.run(sizes, [cache, new, *rest], [y, output, cross, ring]) == ARGUMENT
        assert complaint in model.message


RECURRENT = """frit 1
%start = input f32[8]
%xs = input f32[n,8]
%count = input i64[]
%w = weight f32[8,8]
%table = weight f32[5,8]
%last, %all = loop %start, %xs, %w length=n carried=1 {
  %h = input f32[8]
  %x = input f32[8]
  %m = input f32[8,8]
  %product = matmul %h, %m
  %total = add %product, %x
  %next = tanh %total
  output %next
  output %next
}
%y = branch %count, %all, %count, %table {
  %rows = input f32[n,8]
  %size = input i64[]
  %lookup = input f32[5,8]
  %head = dynamic_truncate %rows, %size axis=0 name=kept
  %summed = sum %head axes=[0]
  %row = take %lookup, %size axis=0
  %both = add %summed, %row
  output %both
} else {
  %rows = input f32[n,8]
  %size = input i64[]
  %lookup = input f32[5,8]
  %third = slice %rows starts=[2,0] shape=[1,8]
  %flat = reshape %third shape=[8]
  output %flat
}
output %last
output %y
"""


def test_loops_and_branches_run_on_each_target(tmp_path):
    path = export(tmp_path, RECURRENT, {"w": W, "table": TABLE}, target=["native", "portable"])
    quietly(tmp_path, "clang", "-fsyntax-only", "model.c")
    model, program = Model(tmp_path, largest=[9, 0]), frit.load(path)
    start, xs, (last, y) = normal(8), normal(9, 8), np.empty((2, 8), np.float32)
    states = np.array(
        list(itertools.accumulate(xs, lambda h, x: np.tanh(h @ W + x), initial=start))
    )
    for n, count in (9, 0), (9, 4), (2, 3):
        inputs = {"start": start, "xs": xs[:n], "count": np.array(count)}
        assert model.run([n, 0], list(inputs.values()), [last, y]) == OK, model.message
        wanted = states[1 : 1 + min(n, count)].sum(0) + TABLE[count] if count else states[3]
        np.testing.assert_allclose([last, y], [states[n], wanted], rtol=1e-5, atol=1e-6)
        for other in program, frit.load(tmp_path / "model.so"):
            np.testing.assert_array_equal([last, y], list(other.run(inputs).values()))
    for count, complaint in (0, "slice"), (5, "index 5 is out of range"):
        assert model.run([2, 0], [start, xs, np.array(count)], [last, y]) == FAULT
        assert complaint in model.message
