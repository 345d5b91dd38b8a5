"""Statistics of groups of an image whose channels are innermost, which are taken in the image's own
shape. Against NumPy in float64."""

import numpy as np
import pytest

import frit

RANDOM = np.random.default_rng(0)

# Views of x[n,12,h,w], with how many of their axes count groups.
VIEWS = [
    (["n", 3, -1], 2),
    (["n", 2, 6, "h", "w"], 2),
    (["n", 12, -1], 2),
    (["n", 1, -1], 2),
    (["n", 2, 3, -1], 3),
    (["n", -1], 1),
    (["n", 8, -1], 2),  # whose groups end inside a channel
    ([-1], 0),
]


def body_for(views, n, h, w):
    lines = [f"%i = input f32[{n},{h},{w},12]", "%x = transpose %i axes=[0,3,1,2]"]
    for v, (view, kept) in enumerate(views):
        shape = [dict(n=n, h=h, w=w).get(extent, extent) for extent in view]
        axes = list(range(kept, len(view)))
        lines += [
            f"%g{v} = reshape %x shape=[{','.join(map(str, shape))}]",
            f"%n{v} = layer_norm %g{v} axes={axes} epsilon=1e-5",
            f"%m{v} = max %g{v} axes={axes}",
            f"output %n{v}\noutput %m{v}",
        ]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "views, extents, runs",
    [(VIEWS, (2, 6, 5), [(2, 6, 5)]), (VIEWS[:2], ("n", 6, "w"), [(3, 6, 7), (1, 6, 1)])],
)
def test_norms_and_maxima_of_groups(tmp_path, views, extents, runs):
    path = tmp_path / "case.frit"
    path.write_text("frit 1\n" + body_for(views, *extents))
    program = frit.load(path)
    for n, h, w in runs:
        image = RANDOM.standard_normal((n, h, w, 12)).astype(np.float32) + np.arange(12, dtype="f")
        got = program.run({"i": image})
        for v, (view, kept) in enumerate(views):
            shape = [dict(n=n, h=h, w=w).get(extent, extent) for extent in view]
            g = image.transpose(0, 3, 1, 2).astype(float).reshape(shape)
            axes = tuple(range(kept, g.ndim))
            wanted = (g - g.mean(axes, keepdims=True)) / np.sqrt(g.var(axes, keepdims=True) + 1e-5)
            np.testing.assert_allclose(got[f"n{v}"], wanted, atol=1e-5, err_msg=str(view))
            np.testing.assert_array_equal(got[f"m{v}"], g.max(axes), err_msg=str(view))
