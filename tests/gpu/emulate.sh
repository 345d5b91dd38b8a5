#!/bin/sh
# Builds stand-ins for CUDA's driver, NVRTC, cuBLASLt and cuDNN into a folder, which
# LD_LIBRARY_PATH can then name.
# Usage: emulate.sh FOLDER
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
g++ -std=c++17 -shared -fPIC -Wl,-soname,libcuda.so.1 "$here/emulated_cuda.cpp" -o "$1/libcuda.so.1"
g++ -std=c++17 -shared -fPIC -Wl,-soname,libnvrtc.so.13 "$here/emulated_nvrtc.cpp" \
    -DPRELUDE="\"'$here/emulated_kernels.h'\"" -o "$1/libnvrtc.so.13"
for library in cublas:libcublasLt.so.13 cudnn:libcudnn.so.9; do
    g++ -std=c++17 -O1 -shared -fPIC -Wl,-soname,"${library#*:}" -I "$here/../../src" \
        "$here/emulated_${library%:*}.cpp" "$1/libcuda.so.1" -o "$1/${library#*:}"
done
