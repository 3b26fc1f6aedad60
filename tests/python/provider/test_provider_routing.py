"""The plugin's options and routes, as ONNX Runtime's users meet them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.python.operators.test_experts import amd
from tests.support.command import refusal, reprise
from tests.support.interpreter import run_python
from tests.support.models.small import NEGATE, X, parse, save
from tests.support.onnx_graph import Graph
from tests.support.paths import BUILD
from tests.support.provider import open_session, package

pytestmark = pytest.mark.usefixtures("plugin")

MODEL = parse(NEGATE).SerializeToString()
NO_GPU = {"REPRISE_DEVICE": "", "CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
AS_DOCUMENTED = """
import onnxruntime as ort, onnxruntime_ep_reprise as ep
ort.register_execution_provider_library("reprise", ep.get_library_path())
options = ort.SessionOptions()
options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == ep.get_ep_name()], {})
session = ort.InferenceSession("model.onnx", options)
"""


def test_the_library_stands_alone():
    library = package().get_library_path()
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == ["CreateEpFactories", "ReleaseEpFactory"]
    assert not re.search("onnxruntime|hip|cuda", subprocess.check_output(["ldd", library], text=True))


def test_registering_loads_no_driver_and_leaves_other_sessions_alone():
    save(NEGATE)
    script = """
import onnxruntime as ort, onnxruntime_ep_reprise as ep, numpy as np
ort.register_execution_provider_library("reprise", ep.get_library_path())
assert [d.ep_name for d in ort.get_ep_devices() if d.ep_vendor == "Reprise"] == ep.get_ep_names()
session = ort.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
assert session.get_providers() == ["CPUExecutionProvider"]
assert session.run(None, {"x": np.ones((1, 3), "f")})[0].sum() == -3
print("driver:", "stand-in" in open("/proc/self/maps").read())
ep.session("model.onnx")
print("driver:", "stand-in" in open("/proc/self/maps").read())
"""
    run = run_python(script, REPRISE_DEVICE="", REPRISE_HIP_PATH=str(BUILD / "lib/stand-in"))
    assert run.stdout.splitlines() == ["driver: False", "driver: True"], run.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"devise": "cpu"},
            (
                "no option 'devise'.*cache_dir, device, limit_folded_bytes, limit_loop_iterations, limit_nesting, "
                "limit_nodes, limit_rank, limit_tensor_bytes, model_arch, model_fw, most_data_size, precision, profile"
            ),
        ),
        ({"device": "tpu"}, "hip, hip:N, cuda, cuda:N, cpu or cpu:CHIP"),
        ({"profile": "fast"}, "auto, graph, eager and off"),
        ({"strict": "maybe"}, "'strict'.*true.*false"),
        ({"precision": "fp8"}, "'precision'.*tf32, fp32"),
        ({"tune": "3"}, "'tune'.*true.*false"),
        ({"tune_seconds": "nan"}, "'tune_seconds'.*from 0 to"),
        ({"routes": "gfx11=hip"}, "'routes'.*migraphx, directml"),
        ({"user_compute_stream": "1"}, "is for RepriseDeviceExecutionProvider"),
        ({"user_compute_stream": "x", "device_tensors": True}, "not the address of a stream"),
    ],
)
def test_a_wrong_option_lists_the_right_ones(options, message):
    with pytest.raises(Exception, match=message):
        open_session(MODEL, **options)


@pytest.mark.parametrize("profile", ["auto", "graph", " Eager"])
def test_profiles_that_run(profile, capfd):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 1
    session = open_session(MODEL, session_options=settings, profile=profile, model_arch="llm", model_fw="webnn")
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], -X)
    assert f"route is {'eager' if 'Eager' in profile else 'graph'} on cpu: " in capfd.readouterr().err


@pytest.mark.parametrize("options", [{"profile": "off"}, {"routes": "*/llm=off", "model_arch": "llm"}])
def test_off_claims_nothing(options):
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        open_session(MODEL, **options)
    np.testing.assert_array_equal(open_session(MODEL, True, **options).run(None, {"x": X})[0], -X)


@pytest.mark.parametrize("options", ["", "profile='off'", "profile='graph'", "device='cuda'", "device_tensors=True"])
def test_without_a_gpu_only_custom_operators_are_ours(options):
    amd(g := Graph(), 3, 4, k=2)
    ((name, expected),) = g.outputs.items()
    g.outputs = {g.node("Neg", name): -expected}
    g.write(Path(), rtol=2e-3, atol=1e-3)
    script = f"""
import pathlib, onnxruntime
from tests.support import provider
onnxruntime.set_default_logger_severity(1)
provider.check_case(pathlib.Path(), fallback=True, strict=False, {options})
"""
    run = run_python(script, **NO_GPU)
    assert run.returncode == 0, run.stderr
    assert re.findall(r"Reprise runs (\d+) nodes", run.stderr) == ["1"]
    assert re.search("next provider: (there is no usable GPU: .+|the profile is off)", run.stderr)


def test_a_custom_operator_that_cannot_run_says_why():
    amd(g := Graph(), 1, 4, k=2)
    g.nodes[0].attribute.append(onnx.helper.make_attribute("expert_weight_bits", 3))
    with pytest.raises(Exception, match="a width of 3 bits"):
        open_session(g.model().SerializeToString())


def test_strict_fails_and_is_not_answered_by_running_on_the_cpu():
    save(NEGATE)
    assert run_python(AS_DOCUMENTED, **NO_GPU).returncode == 0
    run = run_python(AS_DOCUMENTED.replace("{}", '{"strict": "1"}'), **NO_GPU)
    assert re.search("strict is set, and there is no usable GPU: hip: .+; cuda: .+", run.stderr.splitlines()[-1])


@pytest.mark.parametrize("has_old_compiler", [False, True])
def test_a_gpu_that_nothing_compiles_for_is_named(has_old_compiler):
    save(NEGATE)
    Path("rocm").mkdir()
    shutil.copy(BUILD / "lib/stand-in/libamdhip64.so.6", "rocm")
    message = r"the GPU .*gfx942.* needs hipRTC: cannot load libhiprtc"
    if has_old_compiler:
        Path("rocm/libhiprtc.so.6").symlink_to(next(Path("/usr/lib").glob("*/libamdhip64.so.5")))
        message = r"cannot compile for .+ \(gfx942\): hipRTC in .+ does not know"
    broken = {**NO_GPU, "REPRISE_HIP_PATH": str(Path("rocm").resolve())}
    run = run_python(AS_DOCUMENTED, **broken)
    assert run.returncode == 0
    assert re.search(f"next provider: .*{message}", run.stderr)
    run = run_python(AS_DOCUMENTED.replace("{}", '{"strict": "1"}'), **broken)
    assert re.search(f"strict is set.*{message}", run.stderr.splitlines()[-1])


def test_a_model_that_is_too_large_is_refused_with_both_figures():
    rows = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4096 // 8
    model = parse("(int64[1] i) => (float[1, 1024] y) { y = Sum(i) }")
    del model.graph.node[:]
    # Only the total is too large, not any one part. The file is sparse, so it takes no disk space.
    with Path("weights.bin").open("wb") as file:
        file.truncate(9 * rows * 4096)
    for part in range(9):
        table = model.graph.initializer.add(name=f"t{part}", dims=[rows, 1024], data_type=1, data_location=1)
        for key, value in (("location", "weights.bin"), ("offset", part * rows * 4096), ("length", rows * 4096)):
            table.external_data.add(key=key, value=str(value))
        model.graph.node.append(onnx.helper.make_node("Gather", [table.name, "i"], [f"r{part}"]))
    model.graph.node.append(onnx.helper.make_node("Sum", [f"r{part}" for part in range(9)], ["y"]))
    onnx.save(model, "model.onnx")
    with pytest.raises(Exception, match=rf"too large for cpu.*need {9 * rows * 4096} bytes, and \d+ are free"):
        open_session(Path("model.onnx"))


def test_the_cache_folder_gets_kernels_and_tuning_results():
    g = Graph()
    g.case("Softmax", np.ones((40, 300), np.float32))
    g.write(Path())
    script = """
import pathlib
from tests.support import provider
provider.check_case(pathlib.Path(), device="cpu:gfx942", cache_dir="chosen here", tune=True, tune_seconds=30)
"""
    assert run_python(script, REPRISE_CACHE_DIR="default").returncode == 0
    (results,) = Path("chosen here/tuning").iterdir()
    assert json.loads(results.read_bytes())["choices"]
    assert list(Path("chosen here").glob("*.code"))
    written = results.stat().st_mtime_ns
    assert run_python(script, REPRISE_CACHE_DIR="default").returncode == 0
    assert results.stat().st_mtime_ns == written
    assert not Path("default").exists()


def test_tf32_is_used_only_when_asked_for():
    g = Graph()
    x = np.full((32, 64), 1 + 2**-12, np.float32)
    g.case("MatMul", x, g.constant(np.ones((64, 32), np.float32)))
    for precision, expected in (("fp32", 64 + 2**-6), ("tf32", 64)):
        session = open_session(g.model().SerializeToString(), device="cpu:sm_90", precision=precision)
        assert (session.run(None, g.inputs)[0] == expected).all()


@pytest.mark.parametrize(
    ("options", "following"),
    [({}, ["MIGraphXExecutionProvider"]), ({"routes": "gfx9=cpu"}, []), ({"device": "cpu"}, [])],
)
def test_the_session_has_its_providers_in_routing_order(added_providers, options, following):
    assert package().session(MODEL, **{"device": "hip", **options}).has_providers()
    assert added_providers == following


def test_the_route_command():
    assert reprise("route", "--arch", "gfx1100").splitlines() == [
        "route:   RepriseExecutionProvider, MIGraphXExecutionProvider, CPUExecutionProvider",
        "reprise: graph",
        "reason:  Reprise compiles for gfx1100; next, gfx11 and newer get MIGraphX",
    ]
    found = json.loads(reprise("route", "--arch", "gfx1100", "--model-fw", "webnn", "--profile", "eager", "--json"))
    assert (found["reprise"], found["next"]) == ("eager", ["DmlExecutionProvider", "CPUExecutionProvider"])
    assert reprise("route", "--arch", "none").startswith("route:   CPUExecutionProvider\n")
    assert "the cpu device was asked for" in reprise("route")
    assert "there is no usable GPU" in refusal("route", "--arch", "none", "--strict")
