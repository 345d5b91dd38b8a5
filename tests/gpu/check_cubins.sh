#!/bin/sh
# Runs a command with the emulated driver and NVIDIA's own NVRTC, which must build it a cubin for each
# architecture. The kernels do nothing. The status is 77 if NVRTC is not installed.
# Usage: check_cubins.sh COMMAND...
set -eu
/sbin/ldconfig -p | grep -q libnvrtc.so || { echo "NVRTC is not installed"; exit 77; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
g++ -std=c++17 -shared -fPIC "$(dirname "$0")/emulated_cuda.cpp" -o "$folder/libcuda.so.1"
for architecture in 80 90; do
    EMULATED_ARCHITECTURE=$architecture FRIT_CACHE_DIR="$folder/$architecture" \
        LD_LIBRARY_PATH="$folder" "$@" >/dev/null
    grep -q "sm_$architecture" "$folder/$architecture"/*.bin
done
