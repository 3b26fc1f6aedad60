"""Module and Graph from Python."""

import subprocess
from functools import partial

import numpy as np
import pytest

from tests.support.paths import BUILD

SOURCE = """
__device__ int launches;
extern "C" __global__ void count() { ++launches; }
extern "C" __global__ void add(const int* in, int* out, int more) {
  const unsigned i = blockIdx.y * blockDim.x + threadIdx.x;
  out[i] = in[i] + more + EXTRA;
}"""


@pytest.fixture
def module(reprise, device):
    return reprise.Module.compile(device, SOURCE, defines=["EXTRA=100"])


def content(stream, memory):
    stream.download(memory, values := np.empty(memory.size_bytes // 4, np.int32))
    return values.tolist()


def test_nodes_follow_their_memory_and_can_be_rebound(reprise, device, module):
    first, second, third, other = (reprise.Memory.device(device, 16) for _ in range(4))
    graph, stream = reprise.Graph(device), reprise.Stream(device)
    graph.fill(first, 0)
    arguments = reprise.reads(first), reprise.writes(second), np.int32(5)
    graph.launch(module.function("add"), reprise.Geometry((1, 2), 2), *arguments)
    graph.copy(second, third)
    executable = graph.instantiate()
    assert content(executable.replay(stream), third) == [105] * 4
    executable.rebind(third, other)
    assert content(executable.replay(stream), other) == [105] * 4


def test_a_kernel_without_arguments(reprise, device, module):
    graph, stream = reprise.Graph(device), reprise.Stream(device)
    graph.launch(module.function("count"), reprise.Geometry(1, 1))
    executable = graph.instantiate()
    executable.replay(executable.replay(stream))
    assert content(stream, module.variable("launches")) == [2]


@pytest.mark.parametrize(
    ("value", "words"),
    [(5, "give a NumPy scalar"), (np.int64(5), "add"), (np.float32(5), "add"), (np.int32([5]), "on the host")],
)
def test_a_wrong_argument_is_refused(reprise, device, module, value, words):
    memory = reprise.Memory.device(device, 16)
    with pytest.raises(reprise.Error, match=words):
        reprise.Graph(device).launch(module.function("add"), reprise.Geometry(1, 4), memory, memory, value)


def test_a_params_bits_are_never_read_as_another_type(reprise, device, module):
    graph, memory, param = reprise.Graph(device), reprise.Memory.device(device, 4), reprise.Param(np.int32(1))
    launch = partial(graph.launch, module.function("add"), reprise.Geometry(1, 1))
    with pytest.raises(reprise.Error, match="argument 1 of 'add' points at"):
        launch(reprise.Param(np.float32(1)), memory, np.int32(0))
    with pytest.raises(reprise.Error, match="add"):
        launch(param, memory, np.int32(0), param)
    launch(param, memory, np.int32(0))
    executable, stream = graph.instantiate(), reprise.Stream(device)
    with pytest.raises(reprise.Error, match="holds int32, not float32"):
        executable.set(param, np.float32(2))
    assert content(executable.replay(stream), memory) == [101]


def test_the_compilers_message_comes_through(reprise, device):
    with pytest.raises(reprise.Error, match="EXTRA") as caught:
        reprise.Module.compile(device, SOURCE)
    assert caught.value.code == reprise.ErrorCode.compilation


def test_loops_and_branches(reprise, device, module):
    condition, total, mark = (reprise.Memory.device(device, 4) for _ in range(3))
    body, marking, graph = (reprise.Graph(device) for _ in range(3))
    body.launch(module.function("add"), reprise.Geometry(1, 1), condition, condition, np.int32(-101))
    body.launch(module.function("add"), reprise.Geometry(1, 1), total, total, np.int32(0))
    marking.fill_elements(mark, np.int32(-7))
    graph.fill_elements(condition, np.int32(5))
    graph.fill(total, 0)
    graph.run_while(condition, 99, body)
    graph.run_if(condition, body)
    graph.run_unless(condition, marking)
    stream = graph.instantiate().replay(reprise.Stream(device))
    assert content(stream, total) + content(stream, mark) == [500, -7]


def test_single_launches_columns_and_swaps(reprise, device, module):
    matrix, other = (reprise.Memory.device(device, 24) for _ in range(2))
    graph, stream = reprise.Graph(device), reprise.Stream(device)
    stream.upload(np.arange(6, dtype=np.int32), other)
    stream.launch(module.function("add"), reprise.Geometry(1, 6), other, matrix, np.int32(0))
    stream.launch(module.function("add"), reprise.Geometry(1, 1), other, other, np.int32(0), cooperative=True)
    graph.copy(reprise.Pitched(matrix, 8), reprise.Pitched(other, 4), row_bytes=4, rows=3)
    graph.swap(other.slice(0, 4), other.slice(20, 4))
    executable = graph.instantiate()
    assert content(executable.replay(stream), other) == [5, 102, 104, 3, 4, 100]
    stream.copy(other, matrix)
    executable.swap(matrix, other)
    assert content(executable.replay(stream), matrix) == [100, 104, 4, 3, 4, 5]


def test_a_graph_can_be_exported(reprise, device, module, tmp_path):
    graph = reprise.Graph(device)
    graph.launch(module.function("count"), reprise.Geometry(1, 1))
    graph.export_repro(tmp_path / "repro")
    run = subprocess.run([BUILD / "bin/reprise-repros", "--graph", tmp_path / "repro"], check=False)
    assert run.returncode == 0
