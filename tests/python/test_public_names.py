"""What users' programs and files rely on, against the lists in tests/public.

A line there is a promise. After adding a public name, `make public-names` writes the lists again.
tests/install/check_exports.sh holds the library's symbols to the functions that are listed here.
"""

import inspect
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from command import call

import frit
import frit.onnx_backend

ROOT = Path(__file__).parents[2]
HEADERS = sorted((ROOT / "include" / "frit").glob("*.h"))


def headers():
    text = "".join(path.read_text() for path in HEADERS)
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def c_declarations():
    """The functions, the types and the macros. The body of an enum is left to the next list."""
    text = re.sub(r"typedef enum \w* ?\{.*?\}", "typedef enum", headers(), flags=re.DOTALL)
    pattern = r"^(?:FRIT_API |(?=typedef ))((?:[^;{]|\{[^}]*\})*);"
    yield from (" ".join(found.split()) for found in re.findall(pattern, text, re.MULTILINE))
    yield from re.findall(r"^#define FRIT_\w+\(.*?\)", text, re.MULTILINE)


def c_enumerators():
    """With the values that a compiler gives them."""
    bodies = re.findall(r"\benum \w* ?\{(.*?)\}", headers(), re.DOTALL)
    names = re.findall(r"(?:^|,)\s*(\w+)", ",".join(bodies))
    lines = [f'#include "{path}"' for path in HEADERS] + ["#include <stdio.h>", "int main(void) {"]
    lines += [f'printf("{name} = %d\\n", {name});' for name in names] + ["}"]
    with tempfile.TemporaryDirectory() as folder:
        words = ["cc", "-I", ROOT / "include", "-x", "c", "-", "-o", f"{folder}/list"]
        subprocess.run(words, input="\n".join(lines), text=True, check=True)
        return subprocess.check_output(f"{folder}/list", text=True).splitlines()


def parameters_of(function):
    """Their names and kinds, and whether they have defaults."""
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def is_ours(thing):
    return getattr(thing, "__module__", "").split(".")[0] == "frit"


def describe(path, thing):
    has_parameters = inspect.isfunction(thing) or inspect.ismethod(thing)
    yield path + parameters_of(thing) if has_parameters else path
    for ancestor in filter(is_ours, thing.__mro__ if inspect.isclass(thing) else ()):
        for name in {*vars(ancestor), *inspect.get_annotations(ancestor)}:
            if not name.startswith("_"):
                yield from describe(f"{path}.{name}", getattr(thing, name, None))


def python_names():
    for name, thing in vars(frit).items():
        if not name.startswith("_"):
            yield from describe(f"frit.{name}", thing)
    for name in frit.onnx_backend.__all__:
        yield from describe(f"frit.onnx_backend.{name}", getattr(frit.onnx_backend, name))


def ops():
    """Stored programs spell these, and their attributes."""
    return [f"{op['name']} {op['signature']}" for op in json.loads(call("ops", "--json").stdout)]


def command_options():
    for name in re.findall(r"^  ([a-z]+)  +[A-Z]", call("--help").stdout, re.MULTILINE):
        for option in re.findall(r"^  (--[a-z0-9]+)", call(name, "--help").stdout, re.MULTILINE):
            yield f"frit {name} {option}"


LISTS = {
    ROOT / "tests" / "public" / f"{find.__name__}.txt": find
    for find in (c_declarations, c_enumerators, python_names, ops, command_options)
}


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.stem)
def test_public_names_are_those_promised(path):
    promised, found = set(path.read_text().splitlines()), set(LISTS[path]())
    assert not promised - found, f"gone or changed: {sorted(promised - found)}"
    assert not found - promised, f"new; `make public-names` adds them: {sorted(found - promised)}"


if __name__ == "__main__":
    for path, find in LISTS.items():
        path.write_text("".join(f"{line}\n" for line in sorted(set(find()))))
