"""New tensors: filled, counting or random. An empty one holds zeros."""

from frit._torch.aten.table import rule, rules
from frit._torch.aten.terms import Builder, Extent, Operand, Term, refuse

_EMPTY = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"
_ZEROS = "_efficientzerotensor new_zeros zero zeros zeros_like"


@rule("arange.start_step")
def count(b: Builder, start: Operand, _: object, step: Operand, *__: object) -> Term:
    are_whole = all(isinstance(n, int | Extent) for n in (start, step))
    dtype = "i64" if are_whole or b.dtype[0] in "iu" else "f64"
    return b.iota(b.shape).to(dtype) * b.cast(step, dtype) + b.cast(start, dtype)


rules(
    {
        f"{_EMPTY} {_ZEROS}": lambda b, *_: b.full(b.shape, 0),
        "ones ones_like new_ones": lambda b, *_: b.full(b.shape, 1),
        "scalar_tensor": lambda b, fill, *_: b.cast(fill),
        "full full_like fill": lambda b, _, fill, *__: b.full(b.shape, fill),
        "new_full": lambda b, _, __, fill, *___: b.full(b.shape, fill),
        "arange.default": lambda b, *_: b.iota(b.shape),
        "arange.start": lambda b, start, *_: count(b, start, None, 1),
        "prims.iota": lambda b, _, start, step, *__: count(b, start, None, step),
    }
)


# ---- Random numbers ----


def draw(b: Builder, op: str, generator: object, *parameters: Operand) -> Term:
    if generator is not None:
        refuse("it has a generator of its own")
    dtype = {"random_integers": "i64", "random_bernoulli": "f64"}.get(op)
    return b.draw(op, *(b.cast(x, dtype) for x in parameters), shape=b.shape, dtype=b.dtype)


rules(
    {
        "rand.default rand_like.default": lambda b, *_: draw(b, "random_uniform", None),
        "randn.default randn_like.default": lambda b, *_: draw(b, "random_normal", None),
        "randint.default": lambda b, high, *_: draw(b, "random_integers", None, 0, high),
        "randint.low": lambda b, low, high, *_: draw(b, "random_integers", None, low, high),
        "uniform": lambda b, _, low, high, own: draw(b, "random_uniform", own, low, high),
        "normal_functional": lambda b, _, mean, std, own: draw(b, "random_normal", own, mean, std),
        "bernoulli.default": lambda b, p, own: draw(b, "random_bernoulli", own, p),
        "bernoulli.p bernoulli.Tensor": lambda b, _, p, own: draw(b, "random_bernoulli", own, p),
        "randperm.default": lambda b, *_: b.draw(
            "random_bits", shape=b.shape, dtype="u64"
        ).argsort(),
    }
)


@rule("native_dropout")
def dropout(b: Builder, x: Term, p: float, training: bool | None) -> tuple[Term, Term]:
    if training is False:
        return x, b.full(x.shape, True, "bool")
    kept = ~b.draw("random_bernoulli", b.cast(p, "f64"), shape=x.shape)
    return b.promoted(x) * b.promoted(kept) * (1 / (1 - p) if p < 1 else 0), kept
