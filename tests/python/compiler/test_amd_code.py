"""What the real hipRTC makes of the kernels: which instructions they use, and that none spills to scratch memory."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import cases
from tests.support.cases import template_cases
from tests.support.command import reprise, reprise_json
from tests.support.models.encoder import add_encoder_layer
from tests.support.onnx_graph import Graph

CHIPS = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]


@pytest.fixture
def hiprtc(rocm, monkeypatch):
    monkeypatch.setenv("REPRISE_HIP_PATH", str(rocm))


def saved(g):
    onnx.save(g.model(), "model.onnx")
    return "model.onnx"


def matmul(dtype, m, n, k):
    g = Graph()
    g.case("MatMul", np.zeros((m, k), dtype), np.zeros((k, n), dtype), expected=np.zeros((m, n), dtype))
    return saved(g)


def of_template(case):
    case(g := Graph())
    return saved(g)


def dump(tool, model, chip, *options):
    reprise("compile", model, "--arch", chip, "-o", "out", *options)
    text = subprocess.check_output([*tool, *Path("out").glob("kernels_*")], text=True)
    shutil.rmtree("out")
    return text


def machine_code(model, chip, *options):
    return dump(["llvm-objdump-19", "-d"], model, chip, *options)


def kernels_with_scratch(model, chip, *options):
    notes = dump(["llvm-readelf-19", "--notes"], model, chip, *options)
    sizes = re.findall(r"\.name: +(\w+)\s+\.private_segment_fixed_size: (\d+)", notes)
    assert sizes
    return {name: size for name, size in sizes if size != "0"}


@pytest.mark.parametrize("case", [template_cases.matmuls, template_cases.chains, template_cases.attention])
@pytest.mark.parametrize("chip", ["gfx90a", "gfx942"])
def test_float32_uses_the_exact_mfma(hiprtc, chip, case):
    code = machine_code(of_template(case), chip)
    assert re.search("v_mfma_f32_16x16x4_?f32", code)
    assert "xf32" not in code


@pytest.mark.parametrize("chip", ["gfx90a", "gfx942"])
def test_tf32_is_used_where_the_chip_has_it(hiprtc, chip):
    assert ("v_mfma_f32_16x16x8_xf32" in machine_code(matmul(np.float32, 64, 64, 64), chip, "--tf32")) == (
        chip == "gfx942"
    )


@pytest.mark.parametrize("chip", CHIPS)
def test_a_half_softmax_uses_dpp_and_the_quick_instructions(hiprtc, chip):
    g = Graph()
    g.case("Softmax", np.zeros((4096, 128), np.float16))
    code = machine_code(saved(g), chip)
    assert all(word in code for word in ("quad_perm:[1,0,3,2]", "quad_perm:[2,3,0,1]", "v_exp_f32", "v_rcp_f32"))
    assert not any(word in code for word in ("ds_bpermute", "v_div_fixup", "v_ldexp"))


def test_a_chain_that_quantises_adds_in_order():
    g = Graph()
    x = g.input(np.zeros((1, 16, 75), np.float32))
    for _ in range(3):
        x = g.node("Round", g.node("Conv", x, g.constant(template_cases.noise(16, 16, 3))))
    g.output(x)
    kernels = reprise("inspect", saved(g), "--arch", "gfx942", "--source").partition("__global__")[2]
    assert "rp::ChainLayer<" in kernels
    assert set(re.findall(r"using Mma = rp::(\w+)", kernels)) == {"ScalarMma"}


def first_choice(model, chip):
    choices = reprise_json("inspect", model, "--arch", chip)["choices"]
    (choice,) = (each for each in choices if each["subject"].startswith("contraction"))
    return choice["options"][0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("chip", [*CHIPS, "gfx950"])
def test_large_gemms_are_staged(chip, dtype):
    assert first_choice(matmul(dtype, 1024, 1024, 1024), chip).startswith("staged")


def test_gfx950_uses_its_larger_lds():
    model = matmul(np.float32, 4096, 4096, 1024)
    launch = reprise_json("inspect", model, "--arch", "gfx950")["launches"][-1]
    assert 64 << 10 < launch["shared_bytes"] <= 160 << 10


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("chip", CHIPS)
def test_encoder_layers_need_no_scratch(hiprtc, chip, dtype):
    g = Graph()
    for width, head_width in ((768, 64), (1024, 128), (1024, 256)):
        add_encoder_layer(g, dtype, 512, width, head_width)
    assert kernels_with_scratch(saved(g), chip) == {}
    Path("model.onnx").unlink()  # The file is large, and pytest keeps its folders.


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
def test_recurrent_cells_that_outgrow_their_registers_need_no_scratch(hiprtc, chip):
    g = Graph()
    for dtype in (np.float16, np.float32):
        for cell, gates, width in (("LSTM", 4, 130), ("LSTM", 4, 256), ("GRU", 3, 130), ("GRU", 3, 160)):
            weights = [g.constant(np.ones((1, gates * width, depth), dtype)) for depth in (16, width)]
            g.case(cell, np.zeros((11, 3, 16), dtype), *weights, hidden_size=width)
    assert kernels_with_scratch(saved(g), chip) == {}


def shape_of(case):
    history = 2 * 2 * 1023
    rest = {"minilm": [case.extent], "bert": [case.extent], "ranker": [26], "amp": [1, history + case.extent]}
    return "x".join(map(str, [case.batch, *rest.get(case.model, [3, case.extent, case.extent])]))


@pytest.mark.slow
@pytest.mark.parametrize("case", [*cases.MAIN, *cases.OTHER_SIZES, *cases.BATCHES], ids=lambda case: case.name)
@pytest.mark.parametrize("chip", CHIPS)
def test_the_benchmarks_models_need_no_scratch(hiprtc, exported, chip, case):
    options = ["--shape", f"input={shape_of(case)}", *(["--tf32"] if case.precision == "tf32" else [])]
    assert kernels_with_scratch(exported / f"{case.model}.onnx", chip, *options) == {}
