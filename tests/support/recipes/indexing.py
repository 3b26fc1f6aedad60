"""Recipes for operators that take indices, or whose shapes depend on data."""

import numpy as np

from tests.support.recipes.draft import Value
from tests.support.recipes.step import Step, recipe

AXES = range(1, 5)


def positions(s: Step, shape: list[int], extent: int) -> Value:
    values = s.draft.numbers.integers(-extent if s.opset >= 11 else 0, extent, shape)
    return s.indices(values, s.pick(np.int32, np.int64))


def reduction(s: Step) -> str | None:
    kinds = ["add", "mul"] * (s.opset >= 16) + ["min", "max"] * (s.opset >= 18)
    return None if s.dtype == bool else s.pick(None, None, *kinds)


@recipe("Gather", ranks=AXES, exact=True)
def gather(s: Step) -> None:
    axis = s.maybe(s.axis())
    s.add(s.x, positions(s, s.several(s.between(0, 2), 1, 4), s.shape[axis or 0]), axis=axis)


@recipe("GatherElements", ranks=AXES, exact=True)
def gather_elements(s: Step) -> None:
    axis = s.maybe(s.axis())
    shape = [s.pick(extent, s.between(1, extent)) for extent in s.resized(axis or 0, 5)]
    s.add(s.x, positions(s, shape, s.shape[axis or 0]), axis=axis)


@recipe("GatherND", ranks=AXES, exact=True)
def gather_nd(s: Step) -> None:
    batch = s.between(0, s.rank - 1) if s.opset >= 12 else 0
    extents = np.array(s.shape[batch : s.between(batch + 1, s.rank)])
    shape = [*s.shape[:batch], *s.several(s.between(0, 2), 1, 3), len(extents)]
    s.add(s.x, s.indices(s.draft.numbers.integers(-extents, extents, shape)), batch_dims=batch or None)


@recipe("Scatter ScatterElements", ranks=AXES)
def scatter_elements(s: Step) -> None:
    s.require(s.operator == "ScatterElements" or s.opset < 11)
    axis, kind = s.maybe(s.axis()), reduction(s)
    shape = [s.between(1, extent) for extent in s.shape]
    # Without a reduction, ONNX does not say which of two updates to the same index wins.
    distinct = s.draft.numbers.random(s.shape).argsort(axis or 0)[tuple(map(slice, shape))]
    indices = positions(s, shape, s.shape[axis or 0]) if kind else s.indices(distinct)
    s.add(s.x, indices, s.fresh(*shape), axis=axis, reduction=kind)


@recipe("ScatterND", ranks=AXES)
def scatter_nd(s: Step) -> None:
    depth, kind = s.between(1, s.rank), reduction(s)
    places = int(np.prod(s.shape[:depth]))
    chosen = s.draft.numbers.choice(places, s.between(1, min(places, 9)), replace=bool(kind))
    indices = np.stack(np.unravel_index(chosen, s.shape[:depth]), -1)
    s.add(s.x, s.indices(indices), s.fresh(len(chosen), *s.shape[depth:]), reduction=kind)


@recipe("TensorScatter", ranks=[3, 4], exact=True)
def tensor_scatter(s: Step) -> None:
    room = s.shape[-2]
    length = s.between(1, room)
    starts = s.maybe(s.indices(s.several(s.shape[0], 0, room - length)))
    s.add(s.x, s.fresh(*s.resized(-2, length)), starts, mode=s.pick(None, "linear", "circular"))


@recipe("MaxUnpool", ranks=[3, 4], exact=True)
def unpool(s: Step) -> None:
    window = [2] * (s.rank - 2)
    places = s.draft.numbers.choice(s.x.array.size * 2 ** len(window), s.shape, replace=False)
    s.add(s.x, s.indices(places), kernel_shape=window, strides=window)


@recipe("OneHot", ranks=range(4), exact=True)
def one_hot(s: Step) -> None:
    depth = s.between(1, 4)
    indices = s.indices(s.draft.numbers.integers(-depth if s.opset >= 11 else 0, depth + 1, s.shape))
    s.add(indices, s.known(s.pick(depth, [depth])), s.fresh(2), axis=s.maybe(s.between(-1, s.rank)))


@recipe("ReverseSequence", ranks=range(2, 5), exact=True)
def reverse_sequence(s: Step) -> None:
    time = s.pick(0, 1)
    lengths = s.indices(s.several(s.shape[1 - time], 1, s.shape[time]))
    s.add(s.x, lengths, time_axis=1 if time else None, batch_axis=0 if time else None)


@recipe("Compress", ranks=AXES, exact=True)
def compress(s: Step) -> None:
    axis = s.maybe(s.axis())
    extent = s.x.array.size if axis is None else s.shape[axis]
    s.add(s.x, s.indices(s.several(s.pick(extent, s.between(1, extent)), 0, 1), bool), axis=axis)


@recipe("NonZero", ranks=AXES, exact=True, takes_empty=True)
def nonzero(s: Step) -> None:
    s.add(s.x)


@recipe("Unique", ranks=range(1, 4), exact=True)
def unique(s: Step) -> None:
    s.add(s.x, outputs=s.pick(1, 4), axis=s.maybe(s.axis()), sorted=s.flag())


@recipe("TopK", ranks=AXES, exact=True)
def top(s: Step) -> None:
    axis = s.maybe(s.axis())
    count = s.between(1, s.shape[-1 if axis is None else axis])
    s.add(s.x, outputs=2, axis=axis, k=count, K=[count], largest=s.flag())


@recipe("NonMaxSuppression", ranks=[3], exact=True)
def suppress(s: Step) -> None:
    s.add(
        s.fresh(s.shape[0], s.shape[2], 4, low=0.1, high=2),
        s.x,
        max_output_boxes_per_class=[s.between(0, 5)],
        iou_threshold=s.maybe(s.known([0.3], np.float32)),
        score_threshold=s.maybe(s.known([0.4], np.float32)),
        center_point_box=s.flag(),
    )


@recipe("GridSample com.microsoft.GridSample", ranks=[4])
def grid_sample(s: Step) -> None:
    is_old = s.opset < 20 or s.operator != "GridSample"
    mode = s.pick(None, "nearest", *(["bilinear", "bicubic"] if is_old else ["linear", "cubic"]))
    grid = s.fresh(s.shape[0], *s.several(2, 1, 3), 2, low=-1.2, high=1.2)
    s.add(s.x, grid, mode=mode, padding_mode=s.pick(None, "zeros", "border", "reflection"), align_corners=s.flag())


@recipe("AffineGrid", ranks=[1])
def affine_grid(s: Step) -> None:
    s.add(s.fresh(2, 2, 3), size=[2, 1, *s.several(2, 2, 4)], align_corners=s.flag())


@recipe("RoiAlign", ranks=[4])
def roi_align(s: Step) -> None:
    corners = np.sort(s.fresh(3, 2, 2, low=0, high=min(s.shape[2:])).array, 1).reshape(3, 4)
    s.add(
        s.x,
        s.draft.given(corners, constant=False),
        s.indices(s.several(3, 0, s.shape[0] - 1)),
        output_height=s.maybe(2),
        output_width=s.maybe(3),
        sampling_ratio=s.pick(None, 0, 1, 2),
        spatial_scale=s.maybe(0.5),
        coordinate_transformation_mode=s.pick(None, "half_pixel", "output_half_pixel"),
    )
