"""PyTorch's own samples of its operators (OpInfo), with their gradients, against eager PyTorch.

Dynamo and AOTAutograd would take an hour over them. So several samples at a time are traced
straight to the functional ATen ops that AOTAutograd would give, forward and backward in one graph.
"""

import copy
import warnings

import torch
from eager import compiled
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from frit._torch.backend import compile_aten
from frit._torch.region import Options
from frit._torch.tracing import trace_aten

BATCH = 12
MOST_ELEMENTS = 100_000
ILL_CONDITIONED = {"nn.functional.multi_head_attention_forward"}  # its samples saturate the softmax

# Linear algebra, Fourier transforms, sparse and random ops, and those only for CUDA.
LEFT_OUT = """
    linalg. cholesky geqrf logdet lu matrix_exp norm.nuc ormqr pca_lowrank pinverse qr svd
    triangular_solve fft. stft sparse. to_sparse bernoulli cauchy exponential geometric log_normal
    multinomial normal rand uniform nn.functional.alpha_dropout nn.functional.dropout
    nn.functional.feature_alpha_dropout nn.functional.fractional_max_pool nn.functional.rrelu
    jiterator
"""
OPERATORS = {
    op.full_name: op
    for op in op_db
    if torch.float32 in op.supported_dtypes("cpu")
    and not op.full_name.startswith(tuple(LEFT_OUT.split()))
}


class Sample:
    """One call, as a function of its tensors and then of a cotangent for each result that has a
    gradient. It gives the results, and then the gradients."""

    def __init__(self, op, sample):
        self.op, self.sample = op, sample
        self.leaves, self.tree = tree_flatten((sample.input, sample.args, sample.kwargs))
        tensors = list(filter(torch.is_tensor, self.leaves))
        self.varies = [x.requires_grad for x in tensors]
        cotangents = [torch.randn_like(y) for y in self.varying(self.call(tensors))]
        self.inputs = [x.detach() for x in tensors] + cotangents

    def call(self, tensors, function=None):
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(x) else x for x in self.leaves]
        first, args, kwargs = tree_unflatten(leaves, self.tree)
        return (function or self.op)(first, *args, **kwargs)

    def varying(self, results):
        results = tree_leaves(self.sample.output_process_fn_grad(results))
        return [y for y in results if torch.is_tensor(y) and y.requires_grad]

    def __call__(self, inputs, function=None):
        count = len(self.varies)
        tensors = [
            x.detach().requires_grad_() if varies else x
            for x, varies in zip(inputs, self.varies, strict=False)
        ]
        results = self.call(tensors, function)
        if not inputs[count:]:
            return tree_leaves(results)
        leaves = [x for x in tensors if x.requires_grad]
        slopes = torch.autograd.grad(
            self.varying(results), leaves, inputs[count:], allow_unused=True
        )
        return [*tree_leaves(results), *slopes]


def is_random(sample):
    """Attention with dropout, whose rate `multi_head_attention_forward` takes by position."""
    return sample.kwargs.get("dropout_p") or (len(sample.args) > 10 and sample.args[9])


def largest_tensor(sample):
    leaves = tree_leaves((sample.input, sample.args))
    return max((x.numel() for x in leaves if torch.is_tensor(x)), default=0)


def usable(samples):
    return [x for x in samples if not is_random(x) and largest_tensor(x) <= MOST_ELEMENTS]


def vary(x):
    return x.detach().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x


def samples_of(op, most=None, dtype=torch.float32):
    """All of them, or `most` that are evenly spread; but not the few that have a huge tensor."""
    torch.manual_seed(0)
    varies = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    drawn = usable(op.sample_inputs("cpu", dtype, requires_grad=varies))
    if not drawn:  # every sample with gradients has dropout
        drawn = [x.transform(vary) for x in usable(op.sample_inputs("cpu", dtype))]
    assert drawn
    count = min(most or len(drawn), len(drawn))
    return [Sample(op, drawn[(2 * i + 1) * len(drawn) // (2 * count)]) for i in range(count)]


def trace(samples):
    def together(*inputs):
        given = iter(inputs)
        return [y for sample in samples for y in sample([next(given) for _ in sample.inputs])]

    inputs = [x for sample in samples for x in copy.deepcopy(sample.inputs)]
    return trace_aten(together, inputs)[0], inputs


def compare(results, wanted):
    """Floats may differ by 1e-4, and by 1e-5 of the largest, for sums whose terms cancel."""
    for got, want in zip(results, wanted, strict=True):
        has_floats = torch.is_tensor(want) and want.is_floating_point() and want.numel()
        largest = float(want.detach().nan_to_num(0, 0, 0).abs().max()) if has_floats else 0
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4 + 1e-5 * largest, equal_nan=True)


def agree(results, wanted):
    try:
        compare(results, wanted)
    except AssertionError:
        return False
    return True


def judge(name, sample, results, wanted, device):
    """Where eager PyTorch's own rounding is at fault, its float64 result decides. If an
    ill-conditioned operator misses that even eagerly, frit is judged in float64 instead."""
    if "empty" in name:
        results, wanted = ([torch.zeros_like(y) for y in side] for side in (results, wanted))
    if agree(results, wanted):
        return
    print(f"{name} of {sample.sample.summary()} differs from eager in float32")
    wide = copy.copy(sample)
    wide.inputs = [x.double() if x.is_floating_point() else x for x in sample.inputs]
    exact = wide(copy.deepcopy(wide.inputs))
    rounded = [y if y is None else y.to(z.dtype) for y, z in zip(exact, wanted, strict=True)]
    if name not in ILL_CONDITIONED or agree(wanted, rounded):
        compare(results, rounded)
    else:
        module, inputs = trace([wide])
        widely = compile_aten(module, Options(fallback=False, device=device))(*inputs)
        torch.testing.assert_close(list(widely), exact, rtol=1e-9, atol=1e-9, equal_nan=True)


def try_as_a_user(name, sample, **options):
    """Through Dynamo and AOTAutograd."""
    torch.compiler.reset()
    function = compiled(
        lambda *args, **kwargs: sample.op.op(*args, **kwargs), fullgraph=False, **options
    )
    results = sample(sample.inputs, function)
    judge(name, sample, results, sample(sample.inputs), options.get("device", "cpu"))


def try_samples(name, samples, device="reference"):
    """Fails on a wrong value. Returns the reasons, if any, why not all of it ran in frit."""
    if len(samples) > BATCH:
        batches = (samples[i : i + BATCH] for i in range(0, len(samples), BATCH))
        return set().union(*(try_samples(name, batch, device) for batch in batches))
    try:
        module, inputs = trace(samples)
    except Exception as failure:  # Dynamo breaks the graph there, and frit has the pieces
        if len(samples) == 1:
            try_as_a_user(name, samples[0], fallback=True, device=device)
            return {f"PyTorch cannot trace it: {type(failure).__name__} {str(failure)[:80]}"}
        return set().union(*(try_samples(name, [sample], device) for sample in samples))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function = compile_aten(module, Options(fallback="warn", device=device))
    wanted = [sample(copy.deepcopy(sample.inputs)) for sample in samples]
    results = iter(function(*inputs))
    for sample, expected in zip(samples, wanted, strict=True):
        judge(name, sample, [next(results) for _ in expected], expected, device)
    return {line.strip() for warning in caught for line in str(warning.message).splitlines()[1:]}
