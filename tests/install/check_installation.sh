#!/bin/sh
# Installs a build in a scratch folder, then builds and runs the C example against it: through the
# CMake package and through pkg-config, each with the shared and with the static library.
# Usage: check_installation.sh BUILD_FOLDER COMPILER FLAGS
# shellcheck disable=SC2046,SC2086 # flags are split into words
set -eux
build=$1 compiler=$2 flags=$3
here=$(dirname "$0")
example=$here/../../examples/dense.c
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$build" --prefix "$scratch/prefix"
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name frit.pc)")
export PKG_CONFIG_PATH
libraries=$(pkg-config --variable=libdir frit)
test "$("$scratch/prefix/bin/frit" --version)" = "frit $(pkg-config --modversion frit)"
"$here/check_headers.sh" "$(pkg-config --variable=includedir frit)"

cmake -S "$here" -B "$scratch/user" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DCMAKE_C_COMPILER="$compiler" -DCMAKE_C_FLAGS="$flags"
cmake --build "$scratch/user"

$compiler $flags "$example" -o "$scratch/user/pkgconfig_shared" \
    $(pkg-config --cflags --libs frit) -Wl,-rpath,"$libraries"
$compiler $flags "$example" -o "$scratch/user/pkgconfig_static" \
    $(pkg-config --cflags --libs --static frit | sed 's/-lfrit/-l:libfrit.a/')

expect_answer() {
    answer=$("$scratch/user/$1")
    test "$answer" = "$(printf '4 0\n10 0.5')"
}
expect_answer with_shared
expect_answer pkgconfig_shared
rm "$libraries"/libfrit.so*
expect_answer with_static
expect_answer pkgconfig_static
