"""RNN, GRU and LSTM against ONNX Runtime."""

from pathlib import Path
from random import Random

import ml_dtypes
import numpy as np
import pytest

from tests.support.comparing import check, check_model, inspect, random
from tests.support.onnx_graph import Graph

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
# Each activation, with the number of parameters that it takes.
ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "ThresholdedRelu": 1}
ACTIVATIONS |= {"Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}


def operands(kind, steps, batch, width, directions=1, lengths=None):
    rows = GATES[kind] * width
    state = (directions, batch, width)
    return [
        random(steps, batch, 3),
        random(directions, rows, 3) / 4,
        random(directions, rows, width, seed=1) / np.float32(4 * np.sqrt(width)),
        random(directions, 2 * rows) / 4,
        None if lengths is None else np.array(lengths, np.int32),
        random(*state) / 2,
        *([random(*state, seed=2), random(directions, 3 * width, seed=3) / 4] if kind == "LSTM" else []),
    ]


def add(graph, kind, given, **attributes):
    given = [graph.constant(each) if i in (1, 2, 3, 7) and each is not None else each for i, each in enumerate(given)]
    width = graph.constants[given[2]].shape[2]
    graph.case(kind, *given, outputs=3 if kind == "LSTM" else 2, hidden_size=width, **attributes)


def by_onnxruntime(kind, given, **attributes):
    add(graph := Graph(), kind, given, **attributes)
    return list(graph.results().values())


def add_drawn(graph, draw):
    kind = draw.choice(list(GATES))
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    directions = 2 if direction == "bidirectional" else 1
    steps, batch = draw.randint(1, 5), draw.randint(1, 3)
    lengths = [draw.randint(0, steps) for _ in range(batch)]
    given = operands(kind, steps, batch, draw.choice([1, 2, 7, 16, 33]), directions, lengths)
    given[3:] = [each if draw.random() < 0.6 else None for each in given[3:]]
    attributes = {"direction": direction, "clip": draw.choice([None, 0.7])}
    if kind != "RNN":
        attributes["input_forget" if kind == "LSTM" else "linear_before_reset"] = draw.randint(0, 1)
    if draw.random() < 0.5:
        names = draw.choices(list(ACTIVATIONS), k=directions * FUNCTIONS[kind])
        # ONNX Runtime's RNN takes one alpha and one beta for each direction, whatever the activation.
        alphas = [0.25 for name in names if kind == "RNN" or ACTIVATIONS[name] > 0]
        betas = [0.5 for name in names if kind == "RNN" or ACTIVATIONS[name] > 1]
        attributes |= {"activations": names, "activation_alpha": alphas or None, "activation_beta": betas or None}
    add(graph, kind, given, **attributes)


@pytest.mark.parametrize(
    "seed", [seed if seed in (0, 9) else pytest.param(seed, marks=pytest.mark.slow) for seed in range(20)]
)
def test_drawn_attributes(seed):
    graph, draw = Graph(opset=[22, 14, 7][seed % 3]), Random(seed)
    for _ in range(10):
        add_drawn(graph, draw)
    check(graph)


@pytest.mark.parametrize("kind", GATES)
def test_a_long_sequence_takes_no_kernel_for_each_step(kind):
    add(graph := Graph(), kind, operands(kind, 3000, 1, 16, directions=2), direction="bidirectional")
    assert inspect(check(graph))["kernels"] <= 3


@pytest.mark.parametrize(("kind", "width"), [("LSTM", 257), ("GRU", 296)])
def test_the_narrowest_cells_that_need_a_cluster_or_go_step_by_step(kind, width):
    given = operands(kind, 4, 3, width, directions=2, lengths=[4, 0, 2])
    names = ["Sigmoid", "Tanh", "Tanh"][: FUNCTIONS[kind]] + ["Sigmoid", "Softsign", "Relu"][: FUNCTIONS[kind]]
    add(graph := Graph(), kind, given, direction="bidirectional", activations=names)
    check(graph)


@pytest.mark.parametrize(
    ("kind", "width", "dtype", "tolerance"),
    [
        ("LSTM", 512, np.float32, 1e-5),
        ("GRU", 790, np.float32, 1e-5),
        ("LSTM", 500, np.float16, 2e-3),
        ("GRU", 1021, np.float16, 2e-3),
        ("RNN", 1100, ml_dtypes.bfloat16, 2e-2),
        ("LSTM", 300, np.float64, 1e-5),
    ],
)
def test_wide_cells(kind, width, dtype, tolerance):
    """In a cluster, these fill the registers and some or all of the shared memory."""
    given = operands(kind, 5, 2, width, lengths=[5, 2])
    given = [each if i == 4 else each.astype(dtype) for i, each in enumerate(given)]
    exact = by_onnxruntime(kind, [each if i == 4 else each.astype(np.float32) for i, each in enumerate(given)])
    add(graph := Graph(opset=22), kind, given, expected=[each.astype(dtype) for each in exact])
    check(graph, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("architecture", "width", "batch", "clusters"),
    [
        ("sm_90", 64, 1, [1]),
        ("sm_90", 128, 1, [4]),
        ("sm_90", 128, 200, [1]),
        ("sm_90", 400, 1, [8]),
        ("sm_90", 400, 200, []),
        ("sm_90", 700, 1, []),
        ("sm_80", 256, 1, [1]),
        ("sm_80", 400, 1, []),
        ("gfx942", 400, 1, []),
    ],
)
def test_which_cells_take_one_kernel(architecture, width, batch, clusters):
    add(graph := Graph(), "LSTM", operands("LSTM", 2, batch, width))
    launches = inspect(graph.write(Path()), "--arch", architecture)["launches"]
    assert [launch["cluster"] for launch in launches if launch["kind"] == "recurrence"] == clusters


@pytest.mark.slow
def test_a_large_cell_runs_a_long_sequence():
    add(graph := Graph(), "RNN", operands("RNN", 2100, 1, 513), direction="reverse")
    check(graph)


@pytest.mark.parametrize("width", [12, 260])
def test_one_session_takes_any_steps_and_batch(width):
    add(graph := Graph(), "LSTM", operands("LSTM", 1, 1, width, directions=2)[:4], direction="bidirectional")
    model = graph.model()
    for axis, name in enumerate(["steps", "batch"]):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    check_model(model, *({"input_0": random(*sizes, 3)} for sizes in [(5, 1), (4, 1), (9, 2), (1, 2), (7, 3), (5, 1)]))


def test_batch_first():
    """ONNX Runtime lacks this layout."""
    graph = Graph()
    for kind, steps in [("LSTM", 4), ("GRU", 1)]:
        given = operands(kind, steps, 3, 5, directions=2, lengths=[steps, 1, 0])
        sequence, *states = by_onnxruntime(kind, given, direction="bidirectional")
        given = [each.swapaxes(0, 1) if i in (0, 5, 6) else each for i, each in enumerate(given)]
        expected = [np.moveaxis(sequence, 2, 0), *(state.swapaxes(0, 1) for state in states)]
        add(graph, kind, given, direction="bidirectional", layout=1, expected=expected)
    check(graph)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float16, 2e-3), (ml_dtypes.bfloat16, 2e-2)])
def test_other_types(dtype, tolerance):
    graph = Graph(opset=22)
    for kind, steps in [("LSTM", 6), ("GRU", 1)]:
        given = [each if each is None else each.astype(dtype) for each in operands(kind, steps, 2, 20)]
        exact = by_onnxruntime(kind, [each if each is None else each.astype(np.float32) for each in given])
        add(graph, kind, given, expected=[each.astype(dtype) for each in exact])
    check(graph, rtol=tolerance, atol=tolerance)


def test_no_steps_and_no_sequences():
    graph = Graph()
    for steps, batch in [(0, 2), (3, 0)]:
        state = np.zeros((1, batch, 4), np.float32)
        expected = [np.zeros((steps, 1, batch, 4), np.float32), state, state]
        add(graph, "LSTM", operands("LSTM", steps, batch, 4), expected=expected)
    check(graph)


@pytest.mark.parametrize(("steps", "length"), [(3, 4), (3, -1), (1, 2)])
def test_a_length_out_of_range_is_an_error(steps, length):
    expected = by_onnxruntime("GRU", operands("GRU", steps, 1, 4))
    add(graph := Graph(), "GRU", operands("GRU", steps, 1, 4, lengths=[length]), expected=expected)
    with pytest.raises(RuntimeError, match=r"GRU_0.*out of range|out of range.*GRU_0"):
        check(graph)
