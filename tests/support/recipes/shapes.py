"""Recipes for operators that rearrange elements in a way that shapes decide."""

import itertools
import math

import numpy as np

from tests.support.recipes.step import Step, recipe

AXES = range(1, 6)
FAR = 2**63 - 1


@recipe("Reshape", exact=True, takes_empty=True)
def reshape(s: Step) -> None:
    left, shape = s.x.array.size, []
    for _ in range(s.between(0, 3)):
        shape.append(s.divisor(left))
        left //= shape[-1]
    shape = s.shuffled([*shape, s.pick(left, -1)])
    if shape[0] in s.shape[:1]:
        shape[0] = s.pick(0, shape[0])
    s.add(s.x, shape=[] if s.x.array.size == 1 and s.pick(True, False) else shape, allowzero=s.pick(None, 0, 1))


@recipe("Shape", exact=True, takes_empty=True)
def shape(s: Step) -> None:
    s.add(s.x, start=s.maybe(s.between(-3, 3)), end=s.maybe(s.between(-3, 6)))


@recipe("Flatten", ranks=AXES, exact=True, takes_empty=True)
def flatten(s: Step) -> None:
    s.add(s.x, axis=s.pick(s.axis(), s.rank, None))


@recipe("Squeeze", ranks=AXES, exact=True, takes_empty=True)
def squeeze(s: Step) -> None:
    ones = [s.spelt(axis) for axis in s.shuffled(range(s.rank)) if s.shape[axis] == 1]
    s.add(s.x, axes=s.maybe(ones[: s.between(1, len(ones))]))


@recipe("Unsqueeze", exact=True, takes_empty=True)
def unsqueeze(s: Step) -> None:
    rank = s.rank + s.between(1, 2)
    s.add(s.x, axes=[s.spelt(axis, rank) for axis in s.shuffled(range(rank))[s.rank :]])


@recipe("Transpose", ranks=AXES, exact=True, takes_empty=True)
def transpose(s: Step) -> None:
    s.add(s.x, perm=s.maybe(s.shuffled(range(s.rank))))


@recipe("Expand", exact=True, takes_empty=True)
def expand(s: Step) -> None:
    extents = [s.between(1, 4) if extent == 1 else s.pick(1, extent) for extent in s.shape]
    s.add(s.x, shape=s.pick(extents[1:], extents, [2, *extents]))


@recipe("Tile", ranks=AXES, exact=True, takes_empty=True)
def tile(s: Step) -> None:
    s.add(s.x, repeats=[s.pick(1, 1, 2, 3) for _ in s.shape])


@recipe("Concat", ranks=AXES, exact=True, takes_empty=True)
def concat(s: Step) -> None:
    axis = s.between(0, s.rank - 1)

    def fits(shape: list[int]) -> bool:
        return len(shape) == s.rank and shape == s.resized(axis, shape[axis])

    others = [s.partner(fits, s.resized(axis, s.between(0, 4))) for _ in range(s.pick(0, 1, 1, 2, 3))]
    s.add(*s.shuffled([s.x, *others]), axis=s.spelt(axis))


@recipe("Split", ranks=AXES, exact=True, takes_empty=True)
def split(s: Step) -> None:
    axis, count = s.maybe(s.axis()), s.between(1, 3)
    extent = s.shape[axis or 0]
    cuts = [0, *sorted(s.several(count - 1, 0, extent)), extent]
    sizes = s.maybe([end - start for start, end in itertools.pairwise(cuts)])
    s.add(s.x, outputs=count, axis=axis, split=sizes, num_outputs=None if sizes else count)


@recipe("Slice", ranks=AXES, exact=True, takes_empty=True)
def cut(s: Step) -> None:
    axes = s.maybe(s.axes())
    extents = [s.shape[axis] for axis in axes or range(s.between(1, s.rank))]
    steps = s.maybe([s.pick(1, 1, 2, 3, -1, -2) for _ in extents]) if s.opset >= 10 else None
    starts, ends = [], []
    for extent, step in zip(extents, steps or [1] * len(extents), strict=True):
        low = s.pick(s.between(0, extent // 2), s.between(-extent - 1, -(extent // 2)))
        high = s.pick(s.between(extent // 2, extent + 1), -1, extent + 1000)
        starts.append(low if step > 0 else s.pick(high, FAR))
        ends.append(s.pick(high, FAR) if step > 0 else s.pick(low, -FAR))
    s.add(s.x, starts=starts, ends=ends, axes=axes, steps=steps)


@recipe("Pad", ranks=AXES, exact=True)
def pad(s: Step) -> None:
    mode = s.pick(None, "constant", "reflect", "edge", "wrap" if s.opset >= 19 else None)
    axes = s.maybe(s.axes()) if s.opset >= 18 else None
    extents = [s.shape[axis] for axis in axes or range(s.rank)]
    if mode in (None, "constant"):
        pads = [s.pick(0, 0, 1, 2, -1 if extent > 2 else 0) for extent in extents * 2]
    else:
        pads = [s.between(0, min(extent - 1, 2)) for extent in extents * 2]
    value = s.maybe(s.scalar(1))
    s.add(s.x, pads=pads, mode=mode, axes=axes, value=value, constant_value=value)


@recipe("CenterCropPad", ranks=AXES, exact=True)
def crop(s: Step) -> None:
    axes = s.maybe(s.axes())
    s.add(s.x, shape=s.several(len(axes or s.shape), 1, 6), axes=axes)


@recipe("DepthToSpace SpaceToDepth", ranks=[4], exact=True)
def blocks(s: Step) -> None:
    size = 2 if s.operator == "DepthToSpace" else s.divisor(math.gcd(*s.shape[2:]))
    s.require(s.shape[1] % 4 == 0 if s.operator == "DepthToSpace" else size > 1)
    s.add(s.x, blocksize=size, mode=s.pick("DCR", "CRD", None))


@recipe("Trilu", ranks=range(2, 5), exact=True, takes_empty=True)
def triangle(s: Step) -> None:
    s.add(s.x, k=s.maybe(s.indices(s.between(-3, 3))), upper=s.flag())


@recipe("Col2Im", ranks=[3])
def columns_to_image(s: Step) -> None:
    block = [s.divisor(s.shape[1]), 1]
    rows = s.divisor(s.shape[2])
    s.add(s.x, image_shape=[rows + block[0] - 1, s.shape[2] // rows], block_shape=block)


@recipe("Resize Upsample", ranks=[2, 4])
def resize(s: Step) -> None:
    modes = ["nearest", "linear", "cubic" if s.opset >= 11 else None, None]
    mode = s.pick(*modes) if s.is_float else "nearest"
    factors = [1, 2, 4] if s.opset < 11 else [0.5, 1, 1.5, 2, 3]
    scales = [1.0] * (s.rank - 2) + [float(s.pick(*factors)) for _ in range(2)]
    sizes = [max(int(extent * scale), 1) for extent, scale in zip(s.shape, scales, strict=True)]
    s.require(s.operator == "Resize" or s.opset < 10)
    by_size = s.opset >= 11 and s.pick(True, False)
    s.require(by_size or all(extent * scale >= 1 for extent, scale in zip(s.shape, scales, strict=True)))
    # ONNX Runtime aligns corners by the rounded length, and the standard by the unrounded one.
    is_whole = by_size or all(extent * scale % 1 == 0 for extent, scale in zip(s.shape, scales, strict=True))
    corners = "align_corners" if is_whole else None
    absent = s.known([], np.float32) if s.opset < 13 else None
    s.add(
        s.x,
        roi=absent,
        scales=absent if by_size else s.known(scales, np.float32),
        sizes=sizes if by_size else None,
        mode=mode,
        coordinate_transformation_mode=s.pick(None, "asymmetric", "pytorch_half_pixel", corners),
        nearest_mode=s.pick(None, "floor", "ceil", "round_prefer_ceil"),
        exclude_outside=s.flag() if mode == "cubic" else None,
    )
