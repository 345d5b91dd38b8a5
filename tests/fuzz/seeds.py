"""The inputs that each target starts from, and words that help it to change them."""

import io
import itertools
import json
import re
import struct
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests" / "python"))

import derivative_cases  # noqa: E402

DTYPES = ["bool", "i8", "i32", "i64", "u8", "u64", "f16", "f32", "c64", "f8e4m3", "i4", "u2"]
NUMBERS = [str(n) for n in (-1, 0, 2**31 - 1, 2**31, 2**48, 2**62, 2**63 - 1, -(2**63))]


def documented_programs() -> Iterator[str]:
    for name in "text-format", "control", "effects", "indexing":
        page = ROOT / "docs" / f"{name}.md"
        for block in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S):
            if re.search(r"^%\w+.* = ", block, re.M):
                yield block if block.startswith("frit 1") else f"frit 1\n{block}"


def program_of(case: derivative_cases.Case) -> str:
    lines = ["frit 1"]
    for i, operand in enumerate(case.operands):
        if isinstance(operand, str):
            lines.append(f"%x{i} = literal {operand}")
        else:
            dtype = "c64" if operand.kind == "c" else "f32"
            lines.append(f"%x{i} = input {dtype}[{','.join(map(str, operand.shape))}]")
    results = ", ".join(f"%y{i}" for i in range(case.results))
    operands = ", ".join(f"%x{i}" for i in range(len(case.operands)))
    return "\n".join(
        [*lines, f"{results} = {case.op} {operands} {case.attributes}", "output %y0\n"]
    )


def signatures() -> list[tuple[str, str]]:
    return re.findall(r"^\| `(\w+) ([^`]*)`", (ROOT / "docs" / "ops.md").read_text(), re.M)


def programs_of_signatures() -> Iterator[str]:
    """Every op, on as many matrices as it names, with a guess for each attribute."""
    for op, signature in signatures():
        operands = re.sub(r"\[.*", "", re.sub(r"\w+=.*", "", signature)).split(",")
        needed = " ".join(f"{name}=[2,2]" for name in re.findall(r"(\w+)=\[\.\.\]", signature))
        needed += "".join(f" {name}=1" for name in re.findall(r"(\w+)=\.\.", signature))
        for dtype in "f32", "i64":
            use = f"%y = {op} {', '.join(['%x'] * len(operands))} {needed}"
            yield f"frit 1\n%x = input {dtype}[n,4]\n{use}\noutput %y\n"


def text() -> Iterator[bytes]:
    cases = map(program_of, derivative_cases.CASES)
    yield from map(str.encode, [*documented_programs(), *cases, *programs_of_signatures()])


def model_of(schema: onnx.defs.OpSchema, rank: int) -> onnx.ModelProto:
    """One node, whose integer operands are constants. Many of these are slightly wrong."""
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    inputs, constants = [], []
    for i, operand in enumerate(schema.inputs):
        if "tensor(float)" in allowed.get(operand.type_str, [operand.type_str]):
            shape = ["n", 2, 4, 4][:rank]
            inputs.append(helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, shape))
        else:
            constants.append(numpy_helper.from_array(np.array([1, 0][: rank // 2]), f"x{i}"))
    names = [f"y{i}" for i in range(max(schema.min_output, 1))]
    body = helper.make_graph([], "body", [], inputs[:1])
    guesses = {"INT": 1, "INTS": [2, 2], "FLOAT": 0.5, "STRING": "ij", "GRAPH": body}
    attributes = {
        name: guesses[each.type.name]
        for name, each in sorted(schema.attributes.items())
        if each.required and each.type.name in guesses
    }
    node = helper.make_node(schema.name, [f"x{i}" for i in range(len(schema.inputs))], names)
    node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    defaults = [each.default_value for _, each in sorted(schema.attributes.items())]
    node.attribute.extend(each for each in defaults if each.name)
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    graph = helper.make_graph([node], "", inputs, outputs, constants)
    opset = helper.make_opsetid("", max(schema.since_version, 7))
    return helper.make_model(graph, opset_imports=[opset], ir_version=10)


def microsoft_model_of(schema, rank: int, count: int) -> onnx.ModelProto:
    """One node with its first `count` inputs, whose extents and sizes are all 2."""
    ports = []
    for i, operand in enumerate(schema.inputs[:count]):
        names = [each.removeprefix("tensor(")[:-1].upper() for each in sorted(operand.types)]
        kind = next((each for each in ("FLOAT", "UINT8", "INT32") if each in names), names[0])
        is_scalar = re.search("scale$|zero_point$|total", operand.name)
        shape = (
            [] if is_scalar else [2] if re.search("bias|gamma|beta", operand.name) else [2] * rank
        )
        ports.append(helper.make_tensor_value_info(f"x{i}", getattr(TensorProto, kind), shape))
    guesses = {"INT": 2, "INTS": [2, 2], "FLOAT": 0.5}
    attributes = {
        name: 1 if "heads" in name else guesses[each.type.name]
        for name, each in sorted(schema.attributes.items())
        if each.required
    }
    names = [port.name for port in ports]
    node = helper.make_node(schema.name, names, ["y"], domain=schema.domain, **attributes)
    graph = helper.make_graph([node], "", ports, [helper.make_empty_tensor_value_info("y")])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(schema.domain, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def microsoft_models() -> Iterator[onnx.ModelProto]:
    """For each operator of ONNX Runtime's own that the manual lists."""
    listed = (ROOT / "docs" / "onnx.md").read_text().split("the operators of `com.microsoft`")[1]
    for schema in sorted(get_all_operator_schema(), key=lambda each: each.name):
        if schema.domain == "com.microsoft" and f"`{schema.name}`" in listed.split("\n## ")[0]:
            counts = sorted({schema.min_input, min(len(schema.inputs), 3), len(schema.inputs)})
            for rank, count in itertools.product([2, 3, 4], counts):
                yield microsoft_model_of(schema, rank, count)


def onnx_models() -> Iterator[bytes]:
    yield from (model.SerializeToString() for model in microsoft_models())
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.domain]
    for schema in sorted(schemas, key=lambda each: each.name):
        for rank in 2, 4:
            yield model_of(schema, rank).SerializeToString()
    large = numpy_helper.from_array(np.zeros(20000, np.float32), "w")  # is read where it lies
    graph = helper.make_graph([], "", [], [helper.make_empty_tensor_value_info("w")], [large])
    yield helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


def onnx_node_tests() -> Iterator[bytes]:
    """The ONNX project's own cases, as they are and with their inputs made constants."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose
        cases = load_model_tests(kind="node")
    for case in cases:
        graph = case.model.graph
        yield case.model.SerializeToString()
        for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(value, np.ndarray) and value.size <= 64 and value.dtype != object:
                graph.initializer.append(numpy_helper.from_array(value, port.name))
        yield case.model.SerializeToString()


def onnx_models_of_our_tests() -> Iterator[bytes]:
    """Only these are valid for the operators with many inputs that must agree."""
    subjects = "attention", "control", "fused", "quantized", "scopes", "sequences"
    files = [ROOT / "tests" / "python" / f"test_onnx_{each}.py" for each in subjects]
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "-k", "not cpu", f"--keep-models={folder}"]
        subprocess.run([sys.executable, "-m", "pytest", *files, *options], check=True)
        yield from map(Path.read_bytes, Path(folder).iterdir())


def npy() -> Iterator[bytes]:
    for dtype in "?", "i1", "<u2", ">i4", "<f2", ">f8", "<c8", ">c16", "V2", "U2":
        for version, shape in ((1, 0), ()), ((2, 0), (0, 3)), ((3, 0), (2, 3, 2)):
            for order in "CF":
                file = io.BytesIO()
                np.lib.format.write_array(file, np.zeros(shape, dtype, order), version)
                yield file.getvalue()


def safetensors() -> Iterator[bytes]:
    name = 'é"\\\n\U0001f600'
    for dtype, stored, size in ("f32", "F32", 4), ("bool", "BOOL", 1), ("i4", "U8", 1):
        program = f"frit 1\n%w = weight {dtype}[4]\noutput %w\n"
        metadata = {
            "frit.version": "1",
            "frit.program": program,
            f"frit.replaceable.{name}": "true",
        }
        count = 2 if dtype == "i4" else 4
        if dtype == "i4":
            metadata["frit.type.w"] = "i4[4]"
        end = count * size
        header = {
            "w": {"dtype": stored, "shape": [count], "data_offsets": [0, end]},
            name: {"dtype": "I16", "shape": [1, 2], "data_offsets": [end, end + 4], "x": [1.5e9]},
            "empty": {"dtype": "F64", "shape": [0], "data_offsets": [0, 0], "x": [None, True]},
        }
        for extra in {}, {"__metadata__": metadata}:
            for in_ascii in False, True:
                encoded = json.dumps(header | extra, ensure_ascii=in_ascii).encode()
                yield struct.pack("<Q", len(encoded)) + encoded + bytes(range(end + 4))


def einsum() -> Iterator[bytes]:
    chain = [f"{a}{b}" for a, b in zip("abcdefghijkl", "bcdefghijklm", strict=True)]
    cases = [
        ("ij,jk->ik", "[2,3]", "[3,n]"),
        ("ii", "[n,n]"),
        ("i->ii", "[3]"),
        ("...ij, ...j -> ...i", "[5,1,2,3]", "[n,3]"),
        ("a...b,b...->...", "[2,n,3]", "[3,1]"),
        ("éß,ßç,çé->", "[2,3]", "[3,4]", "[4,2]"),
        (",i,ii,ij->j", "[]", "[2]", "[2,2]", "[2,0]"),
        (",".join(chain), *["[3,3]"] * len(chain)),
    ]
    for (equation, *shapes), dtype in zip(cases * 2, DTYPES, strict=False):
        types = "".join(f"{dtype}{shape}\n" for shape in shapes)
        in_order = ",".join(["0,1"] * (len(shapes) - 1))
        for attributes in "", f'equation="{equation}" path=[{in_order}]':
            yield f"{equation}\n{attributes}\n{types}".encode()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "text": text,
    "onnx": onnx_models,
    "npy": npy,
    "safetensors": safetensors,
    "einsum": einsum,
}


def words() -> list[str]:
    """For the readers of text."""
    ops = signatures()
    attributes = {f" {name}=" for _, each in ops for name in re.findall(r"(\w+)=", each)}
    grammar = ["require", "else", "min(", "stretch(", "select(", "not(", "nan(", "...", "\\u"]
    return sorted({*(op for op, _ in ops), *attributes, *DTYPES, *NUMBERS, *grammar})
