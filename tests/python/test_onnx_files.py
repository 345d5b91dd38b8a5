"""The ways in which ONNX files are stored, and what is said of those that cannot be read."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Model, assert_same, ints, on_each_device

import frit

WEIGHT = np.arange(2000, dtype=np.float32)


def load(folder, proto, device="reference"):
    (folder / "model.onnx").write_bytes(
        proto if isinstance(proto, bytes) else proto.SerializeToString()
    )
    return frit.load(folder / "model.onnx", device=device)


def assert_refused(folder, proto, error, message):
    with pytest.raises(error, match=re.escape(message)) as caught:
        load(folder, proto)
    assert "model.onnx" in str(caught.value)


def one_node(op, *inputs, opset=23, **attributes):
    """Inputs given as tuples are random, of that shape."""
    m = Model(opset)
    m.case(
        op, *(m.input(*x) if isinstance(x, tuple) else x for x in inputs), name="n", **attributes
    )
    return m.proto()


def chain():
    m = Model()
    m.case("Neg", m.node("Add", m.given([1, 2]), np.float32([10, 20])))
    return m.proto()


def run_chain(folder, proto):
    program = load(folder, proto)
    assert [info.name for info in program.inputs] == ["x0"]
    return [y.tolist() for y in program.run({"x0": np.float32([1, 2])}).values()]


# ---- Stored tensors ----


@on_each_device
def test_every_dtype_raw_and_listed(tmp_path, device):
    m, wanted = Model(), []
    for dtype in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]:
        for count in [0, 3, 300, 5000]:
            array = m.normal(count, dtype=np.dtype(dtype).type)
            element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            listed = f"listed_{dtype}_{count}"
            m.initializers.append(helper.make_tensor(listed, element_type, [count], array))
            m.outputs += [listed, m.constant(array)]
            wanted += [array, array]
    got = m.load(tmp_path, device).run({})
    for name, array in zip(m.outputs, wanted, strict=True):
        assert_same(got[name], array, name)


def test_any_nonzero_byte_is_true(tmp_path):
    proto = one_node("Not", np.zeros(32, np.bool_))
    proto.graph.initializer[0].raw_data = bytes([0, 1, 2, 255] * 8)
    (got,) = load(tmp_path, proto).run({}).values()
    assert got.view(np.uint8).tolist() == [1, 0, 0, 0] * 8


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        ([3], ValueError, "it holds 8 bytes of data, but f32[3] needs 12"),
        ([-2], ValueError, "its shape has a negative extent"),
        ([2**40, 2**40], ValueError, "its shape has a negative extent, or more than 2^48 elements"),
        ([1] * 17, NotImplementedError, "it has more than 16 axes"),
    ],
)
def test_a_shape_that_does_not_suit_the_data(tmp_path, shape, error, message):
    proto = chain()
    proto.graph.initializer[0].dims[:] = shape
    assert_refused(tmp_path, proto, error, f'initializer "c0": {message}')


def sparse(indices, shape):
    values = numpy_helper.from_array(np.float32([5, 7]), "c0")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), shape)


def with_sparse(indices, shape):
    proto = one_node("Identity", "c0")
    proto.graph.sparse_initializer.append(sparse(indices, shape))
    return proto


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_become_dense(tmp_path, indices):
    for proto in (
        with_sparse(indices, [2, 3]),
        one_node("Constant", sparse_value=sparse(indices, [2, 3])),
    ):
        (got,) = load(tmp_path, proto).run({}).values()
        assert got.tolist() == [[0, 5, 0], [0, 0, 7]]


@pytest.mark.parametrize(
    ("indices", "shape", "error", "message"),
    [
        ([1, 6], [2, 3], ValueError, "its sparse index 6 is outside its shape"),
        ([[0, 3], [1, -1]], [2, 3], ValueError, "its sparse index 3 is outside its shape"),
        ([1], [2, 3], ValueError, "its sparse indices, i64[1], do not suit its values, f32[2]"),
        ([1, 2], [2**40], NotImplementedError, "it is sparse, and would take 4 GiB or more"),
    ],
)
def test_bad_sparse_tensors(tmp_path, indices, shape, error, message):
    assert_refused(tmp_path, with_sparse(indices, shape), error, f'initializer "c0": {message}')


# ---- External data ----


def with_external(**entries):
    proto = one_node("Neg", WEIGHT)
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return proto


def assert_reads_weight(program):
    assert_same(next(iter(program.run({}).values())), -WEIGHT, "the weight")


@on_each_device
@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_at_any_offset(tmp_path, device, offset):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "w..bin").write_bytes(bytes(offset) + WEIGHT.tobytes() + b"more")
    assert_reads_weight(load(tmp_path, with_external(location="sub/w..bin", offset=offset), device))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_saves_it(tmp_path, monkeypatch, one_file):
    m = Model()
    shaped = m.node(
        "Reshape", m.node("Constant", value=numpy_helper.from_array(WEIGHT, "k")), ints(-1)
    )
    m.case("Sub", shaped, 2 * WEIGHT)
    monkeypatch.chdir(tmp_path)
    onnx.save(
        m.proto(), "model.onnx", save_as_external_data=True, all_tensors_to_one_file=one_file,
        size_threshold=0, convert_attribute=True,
    )  # fmt: skip
    assert_reads_weight(frit.load("model.onnx", device="reference"))


def test_links_into_a_folder_of_blobs(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "1").write_bytes(with_external(location="model.data").SerializeToString())
    (blobs / "2").write_bytes(WEIGHT.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.data").symlink_to("../../blobs/2")
    assert_reads_weight(frit.load(snapshot / "model.onnx", device="reference"))


def test_external_data_outside_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model2" / "w"
    folder.mkdir()
    outside.parent.mkdir()
    outside.write_bytes(WEIGHT.tobytes())
    (folder / "link").symlink_to(outside)
    (folder / "door").symlink_to(outside.parent)
    for location in ["../model2/w", "../absent", outside, "link", "door/w"]:
        proto = with_external(location=location)
        assert_refused(folder, proto, ValueError, f'"{location}", is outside the model\'s folder')


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ({"location": "absent"}, OSError, 'absent": No such file'),
        ({"location": "sub"}, OSError, "not a regular file"),
        ({"offset": 0}, ValueError, "its external data has no location"),
        ({"location": "w", "offset": 4}, ValueError, '"w" is cut short: it has 8000 bytes'),
        ({"location": "w", "offset": 2**63 - 1}, ValueError, '"w" is cut short'),
        ({"location": "w", "offset": 2**64}, ValueError, "is not a size"),
        ({"location": "w", "offset": -4}, ValueError, "is not a size"),
        ({"location": "w", "length": "8e3"}, ValueError, "is not a size"),
        ({"location": "w", "length": 4}, ValueError, "has 4 bytes, but its shape needs 8000"),
    ],
)
def test_bad_external_data(tmp_path, entries, error, message):
    (tmp_path / "sub").mkdir()
    (tmp_path / "w").write_bytes(WEIGHT.tobytes())
    assert_refused(tmp_path, with_external(**entries), error, message)


# ---- Whole files ----


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"PK\3\4" + bytes(60), "zip archive"),
        (b"frit 1\n%x = input f32[2]\noutput %x\n", "must end in .frit"),
        (b"<!DOCTYPE html>", "of another kind"),
        (numpy_helper.from_array(WEIGHT).SerializeToString(), "of another kind"),
    ],
    ids=["empty", "lfs", "zip", "text", "html", "tensor"],
)
def test_foreign_files(tmp_path, content, message):
    assert_refused(tmp_path, content, ValueError, message)


def test_a_file_cut_anywhere(tmp_path):
    whole = chain().SerializeToString()
    for length in range(1, len(whole)):
        assert_refused(tmp_path, whole[:length], ValueError, "cut short")


def test_damaged_files_load_or_are_refused(tmp_path):
    m = Model()
    x = m.node("Conv", m.input("n", 2, 5, 5), m.normal(2, 1, 2, 2), group=2, pads=[1, 0, 1, 0])
    x = m.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 1], ceil_mode=1)
    x = m.node(
        "Slice", m.node("Reshape", x, m.list(m.extent(x, 0), -1)), ints(1), ints(-1), ints(1)
    )
    m.case("Split", m.node("Softmax", x, axis=1), axis=1, num_outputs=2, results=2)
    whole, messages = m.proto().SerializeToString(), []
    for at in range(len(whole)):
        for byte in [0, 0x7F, 0xFF, whole[at] ^ 1]:
            try:
                load(tmp_path, whole[:at] + bytes([byte]) + whole[at + 1 :])
            except (ValueError, NotImplementedError, IndexError, OSError) as error:
                messages.append(str(error))
    assert len(messages) > len(whole)
    assert [text for text in messages if "model.onnx" not in text] == []


def test_deeply_nested_subgraphs_are_not_parsed(tmp_path):
    def header(number, size):
        encoded = [number << 3 | 2]
        while size >= 128:
            encoded.append(size & 127 | 128)
            size >>= 7
        return bytes([*encoded, size])

    output = onnx.GraphProto(output=[helper.make_empty_tensor_value_info("y")])
    # From the inside out: a graph in an attribute in a node in a graph, and at last in a model.
    layers = [(6, onnx.AttributeProto()), (5, onnx.NodeProto(op_type="If")), (1, output)] * 50_000
    layers.append((7, onnx.ModelProto(opset_import=[helper.make_opsetid("", 21)])))
    openings, size = [], 0
    for number, siblings in layers:
        openings.append(siblings.SerializeToString() + header(number, size))
        size += len(openings[-1])
    model = b"".join(reversed(openings))
    assert_refused(tmp_path, model, NotImplementedError, "its subgraphs nest more than 24 deep")


@pytest.mark.parametrize("opset", [6, 1000])
def test_opsets_out_of_range(tmp_path, opset):
    proto = one_node("Relu", (2,), opset=opset)
    assert_refused(tmp_path, proto, NotImplementedError, f"opset {opset} is outside the 7 to")


# ---- Graphs ----


def test_initializers_listed_as_inputs_are_not_inputs(tmp_path):
    proto = chain()
    proto.graph.input.append(helper.make_tensor_value_info("c0", TensorProto.FLOAT, [2]))
    assert run_chain(tmp_path, proto) == [[-11, -22]]


def test_unsorted_nodes_and_unused_initializers(tmp_path):
    proto = chain()
    proto.graph.node.reverse()
    proto.graph.initializer.append(numpy_helper.from_array(np.array(["text"]), "unused"))
    assert run_chain(tmp_path, proto) == [[-11, -22]]


def test_inputs_as_outputs_and_outputs_listed_twice(tmp_path):
    proto = chain()
    proto.graph.output.extend([proto.graph.input[0], proto.graph.output[0]])
    assert run_chain(tmp_path, proto) == [[-11, -22], [1, 2]]


def test_broken_graphs(tmp_path):
    missing, cycle, twice, no_output, wrong_dtype = (chain() for _ in range(5))
    missing.graph.node[1].input[0] = "ghost"
    cycle.graph.node[0].input[0] = "Neg_1_0"
    twice.graph.node[1].output[0] = "c0"
    no_output.graph.output[0].name = "ghost"
    wrong_dtype.graph.output[0].type.tensor_type.elem_type = TensorProto.INT32
    for proto, message in [
        (
            missing,
            'node 1 (Neg giving "Neg_1_0"): no input, initializer or node defines',
        ),
        (cycle, 'the graph has a cycle through the value "Add_0_0"'),
        (twice, 'the value "c0" is defined twice'),
        (no_output, 'output "ghost": no input, initializer or node defines'),
        (wrong_dtype, "it is declared i32, but computed as f32"),
    ]:
        assert_refused(tmp_path, proto, ValueError, message)


def test_all_unsupported_operators_are_listed(tmp_path):
    m = Model()
    x = m.input(2)
    m.case("StringNormalizer", x, name="first")
    m.case("StringNormalizer", x)
    m.case("Relu", x, domain="com.example", name="odd\nname")
    assert_refused(
        tmp_path,
        m.proto(),
        NotImplementedError,
        "2 unsupported operators:\n"
        '  StringNormalizer of "ai.onnx", at node "first" (StringNormalizer) and 1 more\n'
        '  Relu of "com.example", at node "odd\\x0aname" (Relu)',
    )


def test_a_long_list_of_unsupported_operators_is_whole(tmp_path):
    m = Model()
    for i in range(80):
        m.case(f"Novel{i}", name="/encoder/layer" * 10)
    assert_refused(tmp_path, m.proto(), NotImplementedError, 'Novel79 of "ai.onnx"')


def test_unsupported_inputs(tmp_path):
    for port, message in [
        (helper.make_tensor_value_info("x0", TensorProto.STRING, [2]), "the element type string"),
        (helper.make_tensor_value_info("x0", TensorProto.FLOAT, None), "its rank is not declared"),
        (
            helper.make_sparse_tensor_value_info("x0", TensorProto.FLOAT, [2]),
            "only dense tensors",
        ),
    ]:
        proto = chain()
        proto.graph.input[0].CopyFrom(port)
        assert_refused(tmp_path, proto, NotImplementedError, f'input "x0": {message}')


def test_ranks_that_depend_on_data(tmp_path):
    m = Model()
    m.case("Reshape", m.input(4), m.input("n", dtype=np.int64))
    message = 'input "x1" is i64[n], but must have a fixed length'
    assert_refused(tmp_path, m.proto(), NotImplementedError, message)


IMAGE, CHANNEL = (1, 1, 4, 4), np.ones(1, np.float32)


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (one_node("Relu", (2,), slope=1.0), 'the attribute "slope" is not supported'),
        (one_node("Squeeze", (1,), axes=[0]), 'the attribute "axes" is not supported in opset 23'),
        (one_node("Squeeze", (1,), ints(0), opset=11), 'input 1, "c0", is not supported'),
        (one_node("AveragePool", IMAGE, kernel_shape=[2, 2], results=2), "output 1"),
        (one_node("Pad", (3,), ints(1, 1), mode="mirror"), 'mode="mirror" is not supported'),
        (one_node("Cast", (3,), to=TensorProto.FLOAT6E2M3), "the element type float6e2m3"),
        (one_node("Tile", (4,), ints(2**62)), "an extent overflows"),
        (one_node("Exp", ints(1)), "an input of i64[1] is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_honoured_is_refused(tmp_path, proto, message):
    assert_refused(
        tmp_path, proto, NotImplementedError, f'node "n" ({proto.graph.node[0].op_type}): {message}'
    )


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (one_node("Add", (2,)), "input 1 is missing"),
        (one_node("Add", (2,), ints(1)), 'input "c0" is i64[1], but must be f32'),
        (one_node("Add", (2,), (3,)), "add: shapes [2] and [3] do not broadcast"),
        (one_node("Concat", (2,), (2,)), "the attribute axis is missing"),
        (one_node("Softmax", (2,), axis=0.5), "the attribute axis has the wrong type"),
        (one_node("Slice", (2,), ints(0), ints(1), ints(0), ints(0)), "a step is 0"),
        (one_node("Range", *ints(0, 5, 0)), "delta must not be 0"),
        (one_node("Split", (5,), results=2, opset=13), "split: the sizes [3,3] must add up"),
        (one_node("Conv", IMAGE, (1, 1, 2, 2), strides=[0, 1]), "strides cannot hold 0"),
        (one_node("Conv", IMAGE, (1, 1, 2, 2), kernel_shape=[3, 3]), "kernel_shape must agree"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_nodes(tmp_path, proto, message):
    assert_refused(
        tmp_path, proto, ValueError, f'node "n" ({proto.graph.node[0].op_type}): {message}'
    )


@on_each_device
@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
def test_an_index_out_of_range_names_its_node(tmp_path, device, op):
    m = Model()
    m.case(
        op,
        m.normal(8, 5),
        m.given([[0, 5]], np.int64),
        name="/embed",
        axis=None if op == "GatherND" else 1,
    )
    with pytest.raises(IndexError, match=rf'node "/embed" \({op}\)'):
        m.load(tmp_path, device).run(m.feeds())
