#!/usr/bin/env bash
# Builds frit as its users get it, from a copy of the checkout, and runs a model with each build: a
# wheel, pip's build of a git URL, `make run`, and the installed C library.
# Usage: check_packages.sh PYTHON
set -euxo pipefail
python=$1
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH MODEL # the second is exported by a make around this one
export FRIT_CACHE_DIR=$scratch/cache

source=$scratch/source
mkdir "$source"
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --files-from - --ignore-failed-read -c | tar -C "$source" -x
git -C "$source" init --quiet
git -C "$source" add .
git -C "$source" -c user.name=test -c user.email= commit --quiet --message "A copy"
cd "$scratch"
cp "$source/examples/classifier.frit" .

for way in wheel git; do "$python" -m venv $way; done
wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$source"
wheel/bin/pip install --quiet dist/frit-*.whl
git/bin/pip install --quiet "git+file://$source"

make -C "$source" run | grep '^quarter: f32\[2,4\]'
strip -o stripped.so "$source/build/release/libfrit.so"
test "$(stat --format=%s stripped.so)" -lt 2000000
"$source/tests/install/check_installation.sh" "$source/build/release" cc -std=c11
rm -rf "$source"

for way in wheel git; do
    $way/bin/python - <<'PYTHON'
import json, pathlib, subprocess, sys
import frit, numpy as np

points = np.float32([[1, 1], [-1, 2], [-3, -1], [2, -2]])
np.save("points.npy", points)
quarters = frit.load("classifier.frit").run({"points": points})["quarter"]
assert quarters.argmax(axis=1).tolist() == [0, 1, 2, 3]
assert frit.grad(lambda x: frit.sum(x * x))(frit.asarray(points)).tolist() == (2 * points).tolist()
assert pathlib.Path(frit.__file__).with_name("py.typed").is_relative_to(sys.prefix)
assert pathlib.Path(frit.__file__).with_name("py.typed").exists()

words = [f"{sys.prefix}/bin/frit", "run", "classifier.frit", "points=points.npy", "--json"]
values = json.loads(subprocess.check_output(words))["results"][1]["values"]
assert np.float32(values).tobytes() == quarters.tobytes()
PYTHON
done
