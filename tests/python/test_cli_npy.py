"""The command's .npy files, held against NumPy's own reader and writer."""

import io

import numpy as np
import pytest
import small_models
from command import call, refusal
from small_models import DTYPES, assert_same, varied


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", data)


def command_for(folder, content, dtype, shape):
    (folder / "x.npy").write_bytes(content)
    model = small_models.identity(folder, dtype, shape)
    return "run", model, f"x={folder}/x.npy", "--device", "reference", "-o", folder


def assert_reads_as(folder, content, expected):
    call(*command_for(folder, content, expected.dtype, expected.shape))
    assert_same(np.load(folder / "y.npy"), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("axis_order", "CF")
def test_every_dtype_in_every_order(tmp_path, dtype, byte_order, axis_order):
    array = varied(dtype, (2, 3, 5))
    stored = array.astype(array.dtype.newbyteorder(byte_order), order=axis_order)
    assert_reads_as(tmp_path, saved(stored), array)


@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 0, 2), (1,) * 16])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_and_odd_shapes(tmp_path, shape, version):
    array = varied("float64", shape)
    assert_reads_as(tmp_path, saved(array, version), array)


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,1),"fortran_order":False,"descr":"<f4"}',
        "{ 'descr' : '=f4' , 'fortran_order' : True , 'shape' : ( 2L , 1L , ) , }  \r\n",
    ],
)
def test_headers_of_other_writers(tmp_path, header):
    array = np.array([[1.5], [-2]], np.float32)
    assert_reads_as(tmp_path, with_header(header, array.tobytes()), array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dtype_may_be_given_by_its_name(tmp_path, dtype):
    array = varied(dtype, (3,))
    header = f"{{'descr': '{array.dtype.name}', 'fortran_order': False, 'shape': (3,)}}"
    content = with_header(header, array.tobytes())
    assert_reads_as(tmp_path, content, np.load(io.BytesIO(content)))


def test_any_byte_but_zero_is_true(tmp_path):
    assert_reads_as(tmp_path, saved(np.frombuffer(b"\0\1\xff", bool)), np.array([0, 1, 1], bool))
    assert (tmp_path / "y.npy").read_bytes().endswith(b"\n\0\1\1")


GOOD = saved(np.zeros(2, np.float32))
BAD_FILES = {
    "empty": (b"", "not a .npy file"),
    "text": (b"1.0,2.0\n", "not a .npy file"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "npz": (b"PK\3\4" + bytes(40), ".npz"),
    "cut in the version": (GOOD[:7], "cut short"),
    "cut in the header": (GOOD[:40], "cut short"),
    "cut in the data": (GOOD[:-1], "cut short: f32[2] takes 8 bytes, and it has 7"),
    "two arrays": (GOOD + GOOD, "goes on past its array"),
    "version 4": (GOOD[:6] + b"\4" + GOOD[7:], "version is 4.0"),
    "objects": (saved(np.array([{}, []], object)), '"|O", and frit has no Python objects'),
    "float128": (saved(np.zeros(2, "<f16")), '"<f16", and frit has no floats of that size'),
    "complex": (saved(np.zeros(2, "<c32")), '"<c32", and frit has no complex numbers'),
    "no size": (GOOD.replace(b"<f4'", b"<f' "), '"<f", but must have the form "<f4"'),
    "strings": (saved(np.array(["a", "b"])), "no strings"),
    "records": (saved(np.zeros(2, [("a", "f4")])), "no structured dtypes"),
    "negative extent": (with_shape("(-2,)"), "damaged"),
    "no comma": (with_shape("(1 2)", bytes(8)), "damaged"),
    "open string": (with_header("{'descr"), "damaged"),
    "missing key": (with_header("{'descr': '<f4', 'shape': ()}", bytes(4)), "damaged"),
    "repeated key": (with_shape("(2,), 'shape': (1,)", bytes(8)), "damaged"),
    "too many axes": (with_shape((1,) * 17, bytes(4)), "more than 16 axes"),
    "huge extent": (with_shape((10**30,)), "more than 2^48 elements"),
    "huge product": (with_shape((2**32, 2**32)), "more than 2^48 elements"),
    "huge claim": (with_shape((2**47,)), "cut short"),
}


@pytest.mark.parametrize(("content", "reason"), BAD_FILES.values(), ids=BAD_FILES)
def test_bad_files_are_refused_by_name(tmp_path, content, reason):
    message = refusal(*command_for(tmp_path, content, "f4", [2]))
    assert "x.npy" in message and reason in message
