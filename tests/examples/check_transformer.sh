#!/bin/sh
# Holds the example's 20 losses to PyTorch's, which tools/transformer_losses.py recorded.
# Usage: check_transformer.sh EXAMPLE [DEVICE]
set -eu
losses=$("$@")
echo "$losses" | paste - "$(dirname "$0")/transformer_losses.txt" | awk '
    { print }
    NF == 2 && $1 ~ /^[0-9]/ && $1 - $2 < 1e-4 && $2 - $1 < 1e-4 { agreed++ }
    END { exit agreed != 20 || NR != 20 }'
