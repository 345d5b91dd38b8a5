"""The folder of dependencies with which `make test-gpu` and `make bench-gpu` need no network.

    offline.py fill FOLDER PYTHON_VERSION     from this machine's C libraries, and with pip
    offline.py unpack FOLDER DESTINATION      needs Python and CMake
    offline.py libraries                      LD_LIBRARY_PATH, with NVIDIA's Python packages

It has an archive for the C libraries and one for each Python package. Wheels would be twice as
large. A package that the unpacking Python already has is left alone, since PyTorch may rely on it.
"""

import fnmatch
import importlib.metadata
import lzma
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEADERS = ["jansson.h", "jansson_config.h", "protobuf-c/protobuf-c.h", "xxhash.h"]
LIBRARIES = ["libjansson.so", "libprotobuf-c.so"]
PROTOC = """#!/bin/sh
here=$(dirname "$0")/../libexec
LD_LIBRARY_PATH=$here exec "$here/protoc-c" "$@"
"""

# To stay small, it leaves out what nothing here uses, and NumPy, which must be beside PyTorch.
UNUSED = ["*/tests/*", "*.pyi", "onnx/backend/test/data/*", "onnxruntime/capi/libonnxruntime.so*"]
UNUSED_PACKAGES = ["hf_xet", "numpy"]

THIS_PYTHON = "{}.{}".format(*sys.version_info)


def platform_of(version: str) -> str:
    return f"Python {version} on {platform.machine()}"


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def copy(source: Path | str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def gather_c(prefix: Path) -> None:
    for header in HEADERS:
        copy(Path("/usr/include", header), prefix / "include" / header)
    for name in LIBRARIES:
        library = Path(output_of("cc", f"-print-file-name={name}"))
        soname = re.findall(r"SONAME +(\S+)", output_of("objdump", "-p", library))[0]
        copy(library, prefix / "lib" / soname)
        (prefix / "lib" / name).symlink_to(soname)
    compiler = output_of("which", "protoc-c")
    copy(compiler, prefix / "libexec/protoc-c")
    for name, path in re.findall(r"(lib(?:proto|absl)\S+) => (\S+)", output_of("ldd", compiler)):
        copy(path, prefix / "libexec" / name)
    (prefix / "bin").mkdir()
    (prefix / "bin/protoc-c").write_text(PROTOC)
    (prefix / "bin/protoc-c").chmod(0o755)


def gather_python(work: Path, version: str) -> list[Path]:
    """Gives a folder for each package."""
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    output_of(*download, "--group=offline", f"--python-version={version}", f"--dest={work}")
    folders = []
    for wheel in work.glob("*.whl"):
        if (name := wheel.name.split("-")[0]) in UNUSED_PACKAGES:
            continue
        folders.append(work / name)
        with zipfile.ZipFile(wheel) as files:
            unused = {path for each in UNUSED for path in fnmatch.filter(files.namelist(), each)}
            files.extractall(work / name, set(files.namelist()) - unused)
    return folders


def pack(source: Path, archive: Path) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 7}]
    with lzma.open(archive, "w", filters=filters) as xz, tarfile.open(None, "w", xz) as tar:
        for path in sorted(source.iterdir()):
            tar.add(path, path.name)


def fill(folder: Path, version: str) -> None:
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor() as threads:
        gather_c(Path(work, "c"))
        packages = gather_python(Path(work), version)
        (folder / "platform").unlink(missing_ok=True)
        for old in folder.glob("python/*.tar.xz"):
            old.unlink()
        pack(Path(work, "c"), folder / "c.tar.xz")
        list(threads.map(pack, packages, [folder / f"python/{p.name}.tar.xz" for p in packages]))
    (folder / "platform").write_text(platform_of(version))
    size = sum(path.stat().st_size for path in folder.rglob("*.tar.xz"))
    print(f"{folder} has {size / 2**20:.0f} MiB, for Python {version}")


def is_installed(package: str) -> bool:
    return any(True for _ in importlib.metadata.distributions(name=package))


def extract(archive: Path, destination: Path) -> None:
    """CMake, unlike tar, needs no xz."""
    destination.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cmake", "-E", "tar", "xf", archive.resolve()], cwd=destination, check=True)


def unpack(folder: Path, destination: Path) -> None:
    made_for, here = (folder / "platform").read_text(), platform_of(THIS_PYTHON)
    if made_for != here:
        sys.exit(
            f"{folder} is for {made_for}, and this is {here}. On such a processor and with a "
            f"network, run: make offline PYTHON_VERSION={THIS_PYTHON}"
        )
    if missing := [name for name in ("torch", "numpy") if not is_installed(name)]:
        sys.exit(f"{sys.executable} lacks {' and '.join(missing)}; name another with PYTHON=")
    shutil.rmtree(destination / "python", ignore_errors=True)
    extract(folder / "c.tar.xz", destination)
    for archive in folder.glob("python/*.tar.xz"):
        if not is_installed(archive.name.removesuffix(".tar.xz")):
            extract(archive, destination / "python")


def library_path() -> str:
    folders = sorted(Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib"))
    return os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders)]))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["fill", folder, version]:
            fill(Path(folder), version)
        case ["unpack", folder, destination]:
            unpack(Path(folder), Path(destination))
        case ["libraries"]:
            print(library_path())
        case _:
            sys.exit(__doc__)
