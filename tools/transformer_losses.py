"""Trains the model of examples/transformer.c in PyTorch, from the same weights on the same data.

python tools/transformer_losses.py > tests/examples/transformer_losses.txt
"""

import torch
from torch.nn import functional

BATCH, LENGTH, TOKENS, WIDTH, HEADS, BLOCKS, STEPS = 8, 16, 32, 32, 4, 2, 20

state = 1


def draw(limit: int) -> int:
    global state
    state = (state * 1664525 + 1013904223) % 2**32
    return state * limit >> 32


def parameter(rows: int, columns: int, mean: float = 0) -> torch.Tensor:
    data = [[mean + (draw(256) - 128) / 1024 for _ in range(columns)] for _ in range(rows)]
    return torch.tensor(data, requires_grad=True)


def new_block() -> list[torch.Tensor]:
    attention = [parameter(1, WIDTH, 1), *(parameter(WIDTH, WIDTH) for _ in range(4))]
    return [
        *attention,
        parameter(1, WIDTH, 1),
        parameter(WIDTH, 4 * WIDTH),
        parameter(4 * WIDTH, WIDTH),
    ]


def norm(x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, [WIDTH], scale[0])


def block(x: torch.Tensor, weights: list[torch.Tensor]) -> torch.Tensor:
    first, *qkv, out, second, up, down = weights
    heads = [(norm(x, first) @ w).unflatten(2, (HEADS, -1)).transpose(1, 2) for w in qkv]
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
    x = x + mixed.transpose(1, 2).flatten(2) @ out
    return x + functional.gelu(norm(x, second) @ up) @ down


def progression() -> list[int]:
    start, stride = draw(TOKENS), 1 + draw(3)
    return [(start + i * stride) % TOKENS for i in range(LENGTH + 1)]


def main() -> None:
    table, places = parameter(TOKENS, WIDTH), parameter(LENGTH, WIDTH)
    blocks = [new_block() for _ in range(BLOCKS)]
    last, head = parameter(1, WIDTH, 1), parameter(WIDTH, TOKENS)
    inner = [w for weights in blocks for w in weights]
    optimizer = torch.optim.AdamW([table, places, *inner, last, head], lr=0.01, weight_decay=0.1)
    for _ in range(STEPS):
        text = torch.tensor([progression() for _ in range(BATCH)])
        x = table[text[:, :-1]] + places
        for weights in blocks:
            x = block(x, weights)
        loss = functional.cross_entropy((norm(x, last) @ head).transpose(1, 2), text[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"{loss.item():.6f}")


if __name__ == "__main__":
    main()
