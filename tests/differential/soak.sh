#!/usr/bin/env bash
# soak.sh DIFFERENTIAL FOLDER: runs 26,400 seeds with each compiler, a piece on each processor.
# A piece that passes leaves its log in the folder, and is not run again while that is there.
set -euo pipefail
export differential=$1 folder=$2 seeds=528 # two passes over all the settings

run_piece() {
    local log=$folder/$1-$2 cache
    [ -e "$log.passed" ] && return
    cache=$(mktemp -d)
    CC=$1 FRIT_CACHE_DIR=$cache OMP_WAIT_POLICY=passive \
        "$differential" --seed "$2" --count "$seeds" >"$log.log" 2>&1 && mv "$log.log" "$log.passed"
    rm -r "$cache"
    [ -e "$log.passed" ] || { echo "FAILED: see $log.log" && return 1; }
    echo "$1 from seed $2: $(tail -n 1 "$log.passed")"
}
export -f run_piece

mkdir -p "$folder"
for piece in $(seq 0 49); do
    echo "gcc $((10000 + piece * seeds))"
    echo "clang $((40000 + piece * seeds))"
done | xargs -P "$(nproc)" -L 1 bash -c 'run_piece "$@"' run_piece
