"""The generator of docs/random.md, in Python's integers."""

import math

import numpy as np

WORD = 2**32


def philox(counter, key):
    a, b, c, d = counter
    for turn in range(10):
        first, second = (key[0] + turn * 0x9E3779B9) % WORD, (key[1] + turn * 0xBB67AE85) % WORD
        (a_high, a_low), (c_high, c_low) = (
            divmod(a * 0xD2511F53, WORD),
            divmod(c * 0xCD9E8D57, WORD),
        )
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
    return [a, b, c, d]


def drawn(state, shape, convert, dtype):
    """`convert` is given each block as one number of 128 bits."""
    seed, offset = map(int, state.view(np.uint64))
    values = []
    for i in range(math.prod(shape)):
        words = philox([*divmod((offset + i) % 2**64, WORD)[::-1], 0, 0], divmod(seed, WORD)[::-1])
        values.append(convert(sum(word * WORD ** (3 - j) for j, word in enumerate(words))))
    after = np.array([seed, (offset + len(values)) % 2**64], np.uint64).view(state.dtype)
    return np.array(values, dtype).reshape(shape), after


def box_muller(block):
    radius, angle = divmod(block, 2**64)
    return math.sqrt(-2 * math.log(radius / 2**64)) * math.cos(math.tau * angle / 2**64)
