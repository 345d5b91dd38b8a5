"""The fused ops that nn.MultiheadAttention and nn.TransformerEncoderLayer call in inference."""

import math
from typing import Any

from frit._torch.aten.table import rule
from frit._torch.aten.terms import Builder, Term

PADDING_MASK = 1  # the `mask_type` of a mask[batch, key]; the others broadcast as they are


def linear(x: Term, weight: Term, bias: Term) -> Term:
    return x.widened().linear(weight.widened(), bias.widened())


def attend_by_heads(
    inputs: list[Term], heads: int, weights: list[Term], mask: Term | None, mask_type: int | None
) -> tuple[Term, Term]:
    """The result, and the probabilities. A mask hides what it has no 0 for."""
    in_weight, in_bias, out_weight, out_bias = weights
    batch, length, width = inputs[0].shape

    def project(place: int) -> Term:
        weight, bias = (x.part(0, place * width, width) for x in (in_weight, in_bias))
        split = linear(inputs[place], weight, bias).reshape(
            shape=[batch, length, heads, width // heads]
        )
        return split.swap_axes(axes=[1, 2])

    q, k, v = map(project, range(3))
    scores = q @ k.swap_axes(axes=[2, 3]) * float(width // heads) ** -0.5
    if mask:
        is_padding = mask_type == PADDING_MASK and mask.rank == 2
        hidden = mask.unsqueeze(axes=[1, 2]) if is_padding else mask
        scores = hidden.to("bool").where(-math.inf, scores)
    shares = scores.softmax()
    joined = (shares @ v).swap_axes(axes=[1, 2]).reshape(shape=[batch, length, width])
    return linear(joined, out_weight, out_bias), shares


@rule("_native_multi_head_attention")
def attention(b: Builder, q: Term, k: Term, v: Term, _: int, heads: int, *rest: Any) -> list[Term]:
    *weights, mask, gives_shares, averages, mask_type = rest
    result, shares = attend_by_heads([q, k, v], heads, weights, mask, mask_type)
    if not gives_shares:
        return [result, b.full([0], 0)]
    return [result, shares.mean(axis=1) if averages else shares]


@rule("_transformer_encoder_layer_fwd")
def encoder_layer(b: Builder, x: Term, _: int, heads: int, *rest: Any) -> Term:
    projections, (uses_gelu, norm_first, epsilon) = list(rest[:4]), rest[4:7]
    first_norm, second_norm, up, down, masking = (rest[i : i + 2] for i in range(7, 17, 2))

    def attend(x: Term) -> Term:
        return attend_by_heads([x, x, x], heads, projections, *masking)[0]

    def feed_forward(x: Term) -> Term:
        wide = linear(x, *up)
        return linear(wide.gelu() if uses_gelu else wide.relu(), *down)

    def normalize(x: Term, scale: Term, bias: Term) -> Term:
        return x.layer_norm(scale.widened(), bias.widened(), axes=[-1], epsilon=epsilon)

    x = x.widened()
    for block, norm in (attend, first_norm), (feed_forward, second_norm):
        x = x + block(normalize(x, *norm)) if norm_first else normalize(x + block(x), *norm)
    return x
