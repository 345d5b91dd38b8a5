"""The kernels and planned bytes of the main patterns, so that a lost fusion fails with no clock."""

import re
from typing import NamedTuple

import pytest
from command import call


class Plan(NamedTuple):
    text: str
    steps: list
    prepared: int
    workspace: int

    @property
    def products(self):
        return "".join(self.steps).count(" tiles\n")


@pytest.fixture
def plan_of(tmp_path):
    def read(body, *options):
        path = tmp_path / "case.frit"
        path.write_text("frit 1\n" + body)
        text = call("show", path, "--stage=plan", "--target=avx2", *options).stdout
        sizes = [int(re.search(rf"{kind}: (\d+) bytes", text)[1]) for kind in Plan._fields[2:]]
        return Plan(text, re.split(r"\nrun step \d+\n", text)[1:], *sizes)

    return read


def channels_last(shape, body):
    """A block from %x to %z, as it lies among others: with its channels innermost."""
    return f"""%i = input f32{shape}
        %x = transpose %i axes=[0,3,1,2]
        {body}
        %y = transpose %z axes=[0,2,3,1]
        output %y"""


def test_a_transformer_layer(plan_of):
    heads = "".join(
        f"""%w{name} = weight f32[256,256]
        %p{name} = matmul %x, %w{name}
        %h{name} = reshape %p{name} shape=[2,128,4,64]
        %{name} = transpose %h{name} axes={axes}\n"""
        for name, axes in dict(q=[0, 2, 1, 3], k=[0, 2, 3, 1], v=[0, 2, 1, 3]).items()
    )
    plan = plan_of(f"""%x = input f32[2,128,256]
        {heads}
        %s = matmul %q, %k
        %p = softmax %s
        %a = matmul %p, %v
        %t = transpose %a axes=[0,2,1,3]
        %j = reshape %t shape=[2,128,256]
        %wo = weight f32[256,256]
        %o = matmul %j, %wo
        %r = add %o, %x
        %n = layer_norm %r
        %up = weight f32[256,1024]
        %down = weight f32[1024,256]
        %u = matmul %n, %up
        %g = gelu %u
        %d = matmul %g, %down
        %e = add %d, %n
        %y = layer_norm %e
        output %y""")
    assert plan.products == 8
    assert len(plan.steps) <= 9  # six products by weights, attention, and two norms
    assert plan.prepared == 12 * 256 * 256 * 4
    assert plan.workspace <= 6 * (2 * 128 * 256 * 4)  # the wide value, and one on each side of it


def test_a_residual_block_in_winograds_form(plan_of):
    body = """%v = weight f32[64,64,3,3]
        %w = weight f32[64,64,3,3]
        %b = weight f32[64]
        %c = conv %x, %v, %b low=[1,1] high=[1,1]
        %r = relu %c
        %d = conv %r, %w, %b low=[1,1] high=[1,1]
        %s = add %d, %x
        %z = relu %s"""
    plan = plan_of(channels_last([1, 32, 32, 64], body))
    assert plan.products == 2
    assert len(plan.steps) <= 6  # into tiles, the products, and out of tiles with what follows
    assert plan.prepared == 2 * 36 * 64 * 64 * 4
    assert plan.workspace <= (2 * 36 + 16) * 8 * 8 * 64 * 4  # both sides of a product, and an image


def test_an_inverted_residual(plan_of):
    body = """%a = weight f32[192,32,1,1]
        %d = weight f32[192,1,3,3]
        %c = weight f32[32,192,1,1]
        %e = conv %x, %a
        %f = relu %e
        %g = conv %f, %d groups=192 low=[1,1] high=[1,1]
        %h = relu %g
        %p = conv %h, %c
        %z = add %p, %x"""
    plan = plan_of(channels_last([1, 28, 28, 32], body))
    assert plan.products == 2
    assert len(plan.steps) <= 3
    assert plan.workspace <= 2 * 28 * 28 * 192 * 4


def test_a_wide_window_does_not_compute_its_operand_again(plan_of):
    body = """%g = weight f32[64,1,1]
        %w = weight f32[64,1,7,7]
        %s = mul %x, %g
        %z = conv %s, %w groups=64 low=[3,3] high=[3,3]"""
    assert len(plan_of(channels_last([1, 28, 28, 64], body)).steps) == 2


def test_a_group_norm_gathers_nothing_from_its_image(plan_of):
    body = """%g = reshape %x shape=[2,8,2304]
        %n = layer_norm %g
        %z = reshape %n shape=[2,32,24,24]"""
    plan = plan_of(channels_last([2, 24, 24, 32], body))
    reading = [step for step in plan.steps if "b0[" in step]
    assert len(reading) == 3  # for the mean, the variance and the result
    assert not re.search(r"b0\[[^]]*[/%]", plan.text)
    assert not re.search(r"\[[^]]*[/%]", reading[-1])
    assert plan.workspace < 2 * 24 * 24 * 32 * 4 / 8


def test_a_training_step_updates_in_place_and_early(plan_of):
    layers = range(12)
    lines = ["%h0 = input f32[64,256]", "%g = input f32[64,256]"]
    for i in layers:
        lines += [f"%w{i} = input f32[256,256]", f"%p{i} = matmul %h{i}, %w{i}"]
        lines += [f"%h{i + 1} = tanh %p{i}"]
    gradients, weights = (", ".join(f"%{name}{i}" for i in layers) for name in "dw")
    lines += [f"{gradients} = vjp %h12, %g, {weights}"]
    for i in layers:
        lines += [f"%n{i} = sub %w{i}, %d{i}", f"%u{i} = copy %n{i}, %w{i}"]
    plan = plan_of("\n".join(lines))
    updates = re.findall(r"^(b\d+): f32\[256, 256\], part of b", plan.text, re.MULTILINE)
    assert len(updates) == 12
    assert plan.products == 3 * 12 - 1
    places = [next(n for n, s in enumerate(plan.steps) if f" {b}[i0, i1] =" in s) for b in updates]
    assert all(" tiles\n" in plan.steps[place] for place in places)  # so no gradient is stored
    assert places[3:] == sorted(places[3:], reverse=True)  # as the backward pass reaches them
    assert plan.workspace <= (12 + 3) * 64 * 256 * 4  # the activations, and not their cotangents


def test_factors_change_sides_rather_than_be_turned(plan_of):
    body = """%a = input f32[128,1024]
        %b = input f32[128,5]
        %t = transpose %a axes=[1,0]
        %p = matmul %t, %b
        %y = transpose %p axes=[1,0]
        output %y"""
    plan = plan_of(body)
    assert (len(plan.steps), plan.workspace) == (1, 0)
    assert re.search(r"of b1\[.* times b0\[", plan.steps[0])
    assert re.search(r"of b0\[", plan_of(body, "--disable=layout").text)


@pytest.mark.parametrize("rows, steps, workspace", [(32, 1, 0), (2048, 2, 256 * 512 * 4)])
def test_a_factor_is_packed_ahead_only_for_many_rows(plan_of, rows, steps, workspace):
    plan = plan_of(f"""%a = input f32[{rows},256]
        %b = input f32[256,512]
        %y = matmul %a, %b
        output %y""")
    assert (len(plan.steps), plan.workspace) == (steps, workspace)


def test_a_complex_product_is_one_real_one(plan_of):
    plan = plan_of("""%a = input c64[2048,64]
        %b = input c64[64,32]
        %y = matmul %a, %b
        output %y""")
    assert plan.products == 1
    assert len(plan.steps) <= 2
    assert plan.workspace <= 4 * 64 * 32 * 4  # the smaller factor, as blocks of 2x2
