"""Large convolutions of few channels, whose input is stored with each row of a window in whole vectors."""

import numpy as np
import pytest

from tests.support.comparing import check, check_model, inspect, random
from tests.support.onnx_graph import Graph
from tests.support.open_shapes import open_extents

SAME = {"auto_pad": "SAME_UPPER"}
STEMS = {
    "strided": ((1, 3, 173, 171), (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "unpadded_batch": ((2, 3, 70, 67), (7, 7), {}),
    "dilated": ((1, 3, 130, 131), (5, 5), {"dilations": [2, 3], "pads": [4, 6, 4, 6]}),
    "grey": ((1, 1, 120, 125), (9, 9), SAME),
    "video": ((1, 3, 5, 45, 47), (3, 7, 7), {"strides": [1, 2, 2], **SAME}),
}


def stem(x, window, attributes):
    g = Graph()
    weights = np.round(random(16, x.shape[1], *window, dtype=x.dtype))
    g.case("Conv", x, g.constant(weights), **attributes)
    return g


@pytest.mark.parametrize("name", STEMS)
def test_a_stem_has_plain_operands(name):
    shape, window, attributes = STEMS[name]
    case = check(stem(np.round(random(*shape, dtype=np.float16)), window, attributes), rtol=0, atol=0)
    subjects = [choice["subject"] for choice in inspect(case, "--arch", "sm_90")["choices"]]
    (matmul,) = (subject for subject in subjects if subject.startswith("contraction"))
    assert "computed" not in matmul


def test_an_infinity_reaches_only_its_own_windows():
    shape, window, attributes = STEMS["strided"]
    x = np.round(random(*shape))
    x[0, :, 40, 51] = np.inf
    check(stem(x, window, attributes), rtol=0, atol=0)


def test_images_of_several_sizes():
    _, window, attributes = STEMS["strided"]
    images = [np.round(random(1, 3, *size)) for size in ((173, 171), (130, 200), (9, 8))]
    model = stem(images[0], window, attributes).model()
    open_extents(model, {"input_0": [None, None, "height", "width"]})
    check_model(model, *({"input_0": image} for image in images), rtol=0, atol=0)
