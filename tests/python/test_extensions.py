"""Outputs in the caller's arrays, and key-value caches that grow in place."""

import contextlib
import ctypes
import mmap

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from command import call
from onnx_models import Model

import frit

HEADS, SIZE, CAPACITY = 4, 32, 256
ROWS_IN_PAGE = mmap.PAGESIZE // (4 * SIZE)

DECODER = """frit 1
%new = input f32[batch,4,length,32]
%keys = input f32[batch,4,past,32]
%values = input f32[batch,4,past,32]
%cross = input f32[batch,4,64,32]
%stamps = input bf16[past,batch]
%all_keys = concat %keys, %new axis=2
%opposite = neg %new
%all_values = concat %values, %opposite axis=2
%scores = einsum %new, %all_keys equation="bhld,bhtd->bhlt"
%weights = softmax %scores
%attended = matmul %weights, %all_values
%crossed = einsum %attended, %cross equation="bhld,bhtd->bhlt"
%before = sum %keys axes=[2]
%largest = max %new axes=[1,3]
%turned = transpose %largest axes=[1,0]
%stamp = convert %turned dtype=bf16
%all_stamps = concat %stamps, %stamp axis=0
output %crossed
output %before
output %all_keys
output %all_values
output %all_stamps
output same_cross = %cross
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("extensions") / "decoder.frit"
    path.write_text(DECODER)
    return path


@pytest.fixture(scope="module")
def compiled(path):
    return frit.load(path)


@pytest.fixture(scope="module", params=["cpu", "reference"])
def program(request, path, compiled):
    return compiled if request.param == "cpu" else frit.load(path, device="reference")


def by_numpy(new, keys, values, cross, stamps):
    all_keys, all_values = np.concatenate([keys, new], 2), np.concatenate([values, -new], 2)
    scores = np.exp(new.astype(np.float64) @ all_keys.swapaxes(2, 3))
    attended = scores / scores.sum(3, keepdims=True) @ all_values
    return {
        "crossed": attended @ cross.swapaxes(2, 3),
        "before": keys.sum(2, dtype=np.float64),
        "all_keys": all_keys,
        "all_values": all_values,
        "all_stamps": np.concatenate([stamps, new.max((1, 3)).T.astype(stamps.dtype)]),
        "same_cross": cross.copy(),
    }


def filled(*shape, dtype=np.float32):
    """An array in pages of its own."""
    memory = mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    array = np.frombuffer(memory, dtype).reshape(shape)
    array[...] = np.random.default_rng(shape).normal(0, 0.3, shape)
    return array


class Caches:
    def __init__(self, batch):
        self.keys, self.values = filled(2, batch, HEADS, CAPACITY, SIZE)
        self.cross = filled(batch, HEADS, 64, SIZE)
        self.stamps = filled(CAPACITY, batch, dtype=ml_dtypes.bfloat16)

    def bindings(self, past, length):
        inputs = {
            "new": filled(len(self.keys), HEADS, length, SIZE),
            "keys": self.keys[:, :, :past],
            "values": self.values[:, :, :past],
            "cross": self.cross,
            "stamps": self.stamps[:past],
        }
        out = {
            "all_keys": self.keys[:, :, : past + length],
            "all_values": self.values[:, :, : past + length],
            "all_stamps": self.stamps[: past + length],
            "same_cross": self.cross,
        }
        return inputs, out


def check(program, inputs, out):
    expected = by_numpy(**inputs)
    results = program.run(inputs, out=out)
    assert list(results) == list(expected)
    assert all(results[name] is array for name, array in out.items())
    for name, want in expected.items():
        tolerance = 2e-5 if want.dtype == np.float64 else 0
        np.testing.assert_allclose(results[name].astype(float), want.astype(float), 0, tolerance)
    return results


@contextlib.contextmanager
def read_only(arrays):
    """A write to these arrays, which must fill their pages, would end the process."""

    def protect(rights):
        for array in arrays:
            place = ctypes.c_void_p(array.ctypes.data)
            assert ctypes.CDLL(None).mprotect(place, ctypes.c_size_t(array.nbytes), rights) == 0

    protect(mmap.PROT_READ)
    try:
        yield
    finally:
        protect(mmap.PROT_READ | mmap.PROT_WRITE)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_grows_from_nothing_and_keeps_to_its_rows(program, batch):
    caches, past = Caches(batch), 0
    for length in [7, 1, 1, 4, 5, 100, 2, 1]:
        spare = caches.keys[:, :, past + length :].copy()
        check(program, *caches.bindings(past, length))
        past += length
        assert np.array_equal(caches.keys[:, :, past:], spare)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("length", [1, 9])
def test_old_rows_are_not_written(compiled, batch, length):
    caches = Caches(batch)
    heads = [head for cache in (caches.keys, caches.values) for item in cache for head in item]
    with read_only([caches.cross, *(head[:ROWS_IN_PAGE] for head in heads)]):
        check(compiled, *caches.bindings(ROWS_IN_PAGE, length))


def test_dense_arrays_give_the_same_bits_from_the_same_code(compiled):
    inputs, out = Caches(2).bindings(37, 1)
    apart = check(compiled, {name: array.copy() for name, array in inputs.items()}, {})
    in_place = check(compiled, inputs, out)
    assert all(np.array_equal(apart[name], in_place[name]) for name in apart)


def test_any_other_binding_is_still_right(program):
    def rebound(**arrays):
        inputs, out = caches.bindings(10, 2)
        for name, array in arrays.items():
            (inputs if name in inputs else out)[name] = array
        check(program, inputs, {name: array for name, array in out.items() if array is not None})

    caches = Caches(2)
    keys, values = caches.keys, caches.values
    shorter, wider = filled(2, HEADS, 12, SIZE), filled(2, HEADS, 12, 2 * SIZE)[..., ::2]
    odd = filled(shorter.nbytes + 1, dtype=np.int8)[1:].view(np.float32).reshape(shorter.shape)
    odd[...] = shorter
    rebound(all_values=None)
    rebound(all_keys=values[:, :, :12], all_values=keys[:, :, :12])
    rebound(all_keys=keys[:, :, 1:13])
    rebound(keys=keys.reshape(-1)[: 2 * HEADS * 10 * SIZE].reshape(2, HEADS, 10, SIZE))
    rebound(keys=keys[::-1, :, :10], all_keys=keys[::-1, :, :12])
    rebound(new=keys[:, :, 11:13])
    rebound(values=keys[:, :, :10])
    for other in shorter, wider, odd:
        rebound(keys=other[:, :, :10], all_keys=other)


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """Its caches are padded to the total length, if they are shorter, and then scattered into."""
    m = Model()
    new = [m.input("batch", "n", heads * SIZE) for heads in (4, 2, 2)]
    caches = [m.input("batch", 2, "past", SIZE) for _ in range(2)]
    last, mask = m.input("batch", dtype=np.int32), m.input("total")
    total = m.node("Cast", m.node("Squeeze", m.node("Shape", mask)), to=6)
    heads = {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
    m.case("GroupQueryAttention", *new, *caches, last, total, results=3, **heads)
    program = m.load(tmp_path_factory.mktemp("grouped"), "cpu")
    return m, program, onnxruntime.InferenceSession(m.proto().SerializeToString())


@pytest.mark.parametrize("past", [40, CAPACITY])
def test_each_sample_adds_to_its_own_end_of_a_cache(grouped, past):
    m, program, session = grouped
    caches = filled(2, 3, 2, CAPACITY, SIZE)
    counts = np.array([40, ROWS_IN_PAGE, 37], np.int32)
    for sample, count in enumerate(counts):
        caches[:, sample, :, count:] = 0
    caches[:, :, :, past:] = 7
    inputs = m.feeds(batch=3, n=1, past=past, total=41)
    inputs |= {"x3": caches[0, :, :, :past], "x4": caches[1, :, :, :past], "x5": counts}
    expected = session.run(None, {name: array.copy() for name, array in inputs.items()})
    apart = program.run(inputs)
    out = dict(zip(m.outputs[1:], caches[:, :, :, : max(past, 41)], strict=True))
    with read_only([head[:ROWS_IN_PAGE] for head in caches.reshape(-1, CAPACITY, SIZE)]):
        in_place = program.run(inputs, out=out)
    for results in apart, in_place:
        for got, want in zip(results.values(), expected, strict=True):
            np.testing.assert_allclose(got, want, 0, 1e-5)


def test_a_scatter_is_in_place_unless_its_input_has_another_reader(tmp_path):
    m = Model(opset=24)
    alone, shared = m.input(2, 2, 64, SIZE), m.input(2, 2, 64, SIZE)
    new, starts = m.input(2, 2, 3, SIZE), m.given([ROWS_IN_PAGE, 61], np.int64)
    changed = [m.case("TensorScatter", cache, new, starts) for cache in (alone, shared)]
    m.case("Sub", changed[1], shared)
    m.case("Neg", m.node("Flatten", changed[0], axis=3))
    program = m.load(tmp_path, "cpu")
    caches = filled(2, 2, 2, 64, SIZE)
    inputs = m.feeds() | {alone: caches[0], shared: caches[1]}
    before, after = caches.copy(), caches.copy()
    for sample, start in enumerate(inputs[starts]):
        after[:, sample, :, start : start + 3] = inputs[new][sample]
    expected = *after, after[1] - before[1], -after[0].reshape(-1, SIZE)
    apart = program.run(inputs)
    with read_only([head[:ROWS_IN_PAGE] for head in caches[0].reshape(-1, 64, SIZE)]):
        in_place = program.run(inputs, out=dict(zip(changed, caches, strict=True)))
    for results in apart, in_place:
        for got, want in zip(results.values(), expected, strict=True):
            np.testing.assert_array_equal(got, want)


def test_a_cache_is_in_place_beside_an_extent_with_no_bound(tmp_path):
    (tmp_path / "case.frit").write_text("""frit 1
        %past = input f32[2,p,32]
        %new = input f32[2,1,32]
        %count = input i64[]
        read_extent %count value=copies
        %present = concat %past, %new axis=1
        %last = max %present axes=[1]
        %repeated = broadcast %last shape=[copies,2,32]
        output %present
        output %repeated""")
    cache, new = filled(2, CAPACITY, SIZE), filled(2, 1, SIZE)
    inputs = {"past": cache[:, :ROWS_IN_PAGE], "new": new, "count": np.array(3)}
    present = np.concatenate([inputs["past"], new], 1)
    program = frit.load(tmp_path / "case.frit")
    with read_only(inputs["past"]):
        got = program.run(inputs, out={"present": cache[:, : ROWS_IN_PAGE + 1]})
    np.testing.assert_array_equal(got["present"], present)
    np.testing.assert_array_equal(got["repeated"], [present.max(1)] * 3)


def test_few_rows_read_the_cache_where_it_lies(path):
    kernels = call("show", path, "--stage", "kernels").stdout
    attention = next(kernel for kernel in kernels.split("\n\n") if "length <= 4" in kernel)
    assert attention.count("length <= 4") == 6  # three products, and the packing for each


@pytest.mark.parametrize(
    ("out", "kind", "message"),
    [
        ([], TypeError, "out is a dict from names to arrays, not list"),
        ({"keys": np.zeros(1)}, ValueError, "unknown output 'keys'; the model has 'crossed', "),
        ({"before": [0]}, TypeError, "output 'before' needs a NumPy array, not list"),
        ({"before": np.zeros(1)}, TypeError, "has dtype float32, but its array has float64"),
        ({"before": np.broadcast_to(np.float32(0), 3)}, ValueError, "'before' is read-only"),
        (
            {"before": np.zeros(3, np.float32)},
            ValueError,
            r'output "before" is f32\[1,4,32\], but the memory for it is f32\[3\]',
        ),
    ],
)
def test_a_wrong_array_for_an_output_is_refused(compiled, out, kind, message):
    with pytest.raises(kind, match=message):
        compiled.run(Caches(1).bindings(3, 1)[0], out=out)
