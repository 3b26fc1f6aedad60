"""What a program around ONNX Runtime may do: replace weights, stop a run, fork, and let a policy choose."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from tests.python.provider.test_provider import both_providers
from tests.support.comparing import DEVICE
from tests.support.interpreter import run_python
from tests.support.models.small import NEGATE, parse, save
from tests.support.provider import open_session, package

pytestmark = pytest.mark.usefixtures("plugin")

MATMUL = "(float[n, k] x) => (float[n, ?] y) { y = MatMul(x, w) }"
IN_A_BRANCH = """(float[n, k] x) => (float[n, ?] y) {
    total = ReduceSum<keepdims = 0>(x)
    is_set = Cast<to = 9>(total)
    y = If(is_set)<then_branch = a() => (float[n, ?] product) { product = MatMul(x, w) },
                   else_branch = b() => (float[n, ?] negated) { negated = Neg(x) }>
}"""


def with_weight(graph, size, external=False):
    model = parse(graph)
    del model.opset_import[1]
    model.graph.initializer.append(numpy_helper.from_array(np.ones((size, size), "f"), "w"))
    onnx.save(model, "model.onnx", save_as_external_data=external, location="weights", size_threshold=0)
    return Path("model.onnx")


def value_of(size, number):
    return onnxruntime.OrtValue.ortvalue_from_numpy(np.full((size, size), number, "f"))


def expect_matmul(session, size, weight, **inputs):
    for rows in (1, 3):
        result = session.run(["y"], {"x": np.ones((rows, size), "f"), **inputs})[0]
        np.testing.assert_array_equal(result, np.full((rows, size), size * weight))


@both_providers
@pytest.mark.parametrize("graph", [MATMUL, IN_A_BRANCH], ids=["plain", "branch"])
@pytest.mark.parametrize(("size", "external"), [(2, False), (64, False), (64, True)])
def test_add_initializer_replaces_a_weight(device_tensors, graph, size, external):
    model = with_weight(graph, size, external)
    sessions, values = {}, {weight: value_of(size, weight) for weight in (2, 3)}
    for weight, value in values.items():
        settings = onnxruntime.SessionOptions()
        settings.add_initializer("w", value)
        sessions[weight] = open_session(model, session_options=settings, device_tensors=device_tensors, device=DEVICE)
    for weight, session in sessions.items():
        expect_matmul(session, size, weight)


def test_add_initializer_leaves_the_users_files_and_log_alone(capfd):
    settings, value = onnxruntime.SessionOptions(), value_of(8, 2)
    settings.add_initializer("w", value)
    settings.enable_profiling = True
    session = open_session(with_weight(MATMUL, 8), session_options=settings, device=DEVICE)
    expect_matmul(session, 8, 2)
    assert {session.end_profiling(), "model.onnx"} == {path.name for path in Path().iterdir()}
    assert capfd.readouterr().err == ""


@both_providers
def test_external_initializers_alone_and_beside_an_added_one(device_tensors):
    model = with_weight("(float[n, k] x) => (float[n, ?] y) { t = MatMul(x, w) y = Mul(t, scale) }", 64, external=True)
    proto = onnx.load(model, load_external_data=False)
    proto.graph.initializer.append(numpy_helper.from_array(np.ones(64, "f"), "scale"))
    onnx.save(proto, model)
    weight, scale = value_of(64, 2), onnxruntime.OrtValue.ortvalue_from_numpy(np.full(64, 5, "f"))
    for is_scaled in (False, True):
        settings = onnxruntime.SessionOptions()
        settings.add_external_initializers(["w"], [weight])
        if is_scaled:
            settings.add_initializer("scale", scale)
        session = open_session(model, is_scaled, session_options=settings, device_tensors=device_tensors, device=DEVICE)
        expect_matmul(session, 64, 10 if is_scaled else 2)


@both_providers
def test_an_overridable_initializer_is_the_runs_or_else_the_options(device_tensors):
    model = with_weight("(float[n, k] x, float[16, 16] w) => (float[n, ?] y) { y = MatMul(x, w) }", 16)
    settings, value = onnxruntime.SessionOptions(), value_of(16, 2)
    settings.add_initializer("w", value)
    options = {"device_tensors": device_tensors, "device": DEVICE}
    for session, weight in [
        (open_session(model, **options), 1),
        (open_session(model, fallback=device_tensors, session_options=settings, **options), 2),
    ]:
        expect_matmul(session, 16, weight)
        expect_matmul(session, 16, 3, w=np.full((16, 16), 3, "f"))
        expect_matmul(session, 16, weight)


def test_external_data_may_be_cut_short_after_the_session_is_made():
    session = open_session(with_weight(MATMUL, 1100, external=True), device=DEVICE)
    os.truncate("weights", 0)
    expect_matmul(session, 1100, 1)


def loop(condition):
    return parse(f"""(int64 count, float[n, n] x) => (float[n, n] y) {{
        yes = Constant<value = bool {{1}}>()
        y = Loop(count, yes, x)<body = step(int64 i, bool go, float[n, n] state) => (bool goes_on, float[n, n] next) {{
            product = MatMul(state, x)
            next = Cos(product)
            {condition}
        }}>
    }}""").SerializeToString()


COUNTED = loop("goes_on = Identity(go)")
ON_DATA = loop("""top = ReduceMax<keepdims = 0>(next)
    two = Constant<value_float = 2.0>()
    goes_on = Less(top, two)""")


def inputs_of(count, size):
    return {"count": np.array(count), "x": np.zeros((size, size), "f")}


def expect_stop(session, inputs, after):
    options = onnxruntime.RunOptions()
    threading.Timer(after, setattr, (options, "terminate", True)).start()
    start = time.monotonic()
    with pytest.raises(Exception, match="terminate flag"):
        session.run(None, inputs, options)
    assert time.monotonic() - start < after + 5


@pytest.mark.parametrize(
    ("model", "count"),
    [(ON_DATA, 900_000), (COUNTED, 900_000), (COUNTED, 20_000), (COUNTED, 2_000)],
    ids=["read back", "queued by the host", "in the graph", "few steps"],
)
@pytest.mark.parametrize("mode", ["host", "device", "parallel"])
def test_terminate_stops_a_loop(model, count, mode):
    # Even the shortest loop must outlast the timer many times, however many cores share it.
    size = round(400 * len(os.sched_getaffinity(0)) ** (1 / 3)) if DEVICE.startswith("cpu") else 6144
    settings = onnxruntime.SessionOptions()
    if mode == "parallel":
        settings.execution_mode, settings.inter_op_num_threads = onnxruntime.ExecutionMode.ORT_PARALLEL, 2
    session = open_session(model, session_options=settings, device_tensors=mode == "device", device=DEVICE)
    assert (session.run(None, inputs_of(3, size))[0] == 1).all()
    expect_stop(session, inputs_of(count, size), after=1)
    assert (session.run(None, inputs_of(3, size))[0] == 1).all()


def test_a_loop_in_many_pieces_takes_every_step():
    model = parse("""(int64 count, float[n] x) => (float[n] y, float[?, 1] sums) {
        y, sums = Loop(count, , x)<body = step(int64 i, bool go, float[n] state)
                => (bool goes_on, float[n] next, float[1] top) {
            goes_on = Identity(go)
            next = Add(state, x)
            top = ReduceMax(next)
        }>
    }""")
    session = open_session(model.SerializeToString(), device=DEVICE)
    for step in (1, 2):
        y, tops = session.run(None, {"count": np.array(20_001), "x": np.full(3, step, "f")})
        np.testing.assert_array_equal(y, [20_002 * step] * 3)
        np.testing.assert_array_equal(tops[:, 0], np.arange(2, 20_003) * step)


def test_terminate_stops_tuning(tmp_path):
    session = open_session(with_weight(MATMUL, 512), tune=True, tune_seconds=600, cache_dir=tmp_path, device=DEVICE)
    options = onnxruntime.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(Exception, match="terminate flag"):
        session.run(None, {"x": np.ones((64, 512), "f")}, options)
    assert not list(tmp_path.glob("tuning/*"))


def test_terminate_stops_only_its_own_run():
    session = open_session(ON_DATA, device=DEVICE)
    session.run(None, inputs_of(3, 128))
    other = onnxruntime.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        going_on = pool.submit(session.run, None, inputs_of(1_000_000, 128), other)
        expect_stop(session, inputs_of(1_000_000, 128), after=0.3)
        time.sleep(0.3)
        assert not going_on.done()
        other.terminate = True
        assert "terminate flag" in str(going_on.exception())


def test_terminate_leaves_a_compilation_for_the_next_run():
    save(NEGATE)
    Path("compiler").write_text(
        '#!/bin/sh\nfor _ in $(seq 300); do [ -e held ] && touch waiting && sleep 0.1; done\nexec c++ "$@"\n'
    )
    Path("compiler").chmod(0o700)
    script = """
import numpy as np, onnxruntime, pathlib, threading, time
from tests.support import provider
session = provider.open_session(pathlib.Path("model.onnx"))
inputs, options = {"x": np.ones((2, 3), "f")}, onnxruntime.RunOptions()
def stop():
    while not pathlib.Path("waiting").exists(): time.sleep(0.01)
    options.terminate = True
for _ in range(2):  # The second waits for the first one's compiler.
    pathlib.Path("held").touch()
    pathlib.Path("waiting").unlink(missing_ok=True)
    options.terminate, start = False, time.monotonic()
    threading.Thread(target=stop, daemon=True).start()
    try: session.run(None, inputs, options)
    except Exception as error: print("terminate flag" in str(error), time.monotonic() - start < 15)
pathlib.Path("held").unlink()
print(session.run(None, inputs)[0].sum())
"""
    run = run_python(
        script, REPRISE_CXX=str(Path("compiler").resolve()), REPRISE_CACHE_DIR=str(Path("cache").resolve())
    )
    assert run.stdout.splitlines() == ["True True", "True True", "-6.0"], run.stderr


FORKING = """
import numpy as np, onnxruntime, os, pathlib, signal, sys
from tests.support import provider
def open_session(**options):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return provider.open_session(pathlib.Path("model.onnx"), session_options=settings, **options)
def run(session):
    return session.run(None, {"x": np.ones((2, 3), "f")})[0].sum()
def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        try: print(work())
        except Exception as error: print("refused" if "forked" in str(error) else error)
        sys.exit()
    print(os.waitpid(child, 0)[1], flush=True)
"""


@both_providers
def test_a_forked_child_exits_and_is_refused(device_tensors):
    save(NEGATE)
    script = f"""{FORKING}
session = open_session(device_tensors={device_tensors})
run(session)
in_child(lambda: "idle")
in_child(lambda: run(session))
in_child(lambda: run(open_session()))
print(run(session))
"""
    run = run_python(script, REPRISE_DEVICE=DEVICE)
    assert run.stdout.split() == ["idle", "0", "refused", "0", "refused", "0", "-6.0"], run.stderr


def test_a_child_that_is_forked_before_the_first_run_can_use_the_cpu_device():
    save(NEGATE)
    run = run_python(f"{FORKING}\nsession = open_session()\nin_child(lambda: run(session))")
    assert run.stdout.split() == ["-6.0", "0"], run.stderr


def test_selection_policies_get_the_default_provider():
    save(NEGATE)
    script = """
import onnxruntime as ort, onnxruntime_ep_reprise as ep
ort.register_execution_provider_library("reprise", ep.get_library_path())
for policy in ort.OrtExecutionProviderDevicePolicy.__members__.values():
    options = ort.SessionOptions()
    options.set_provider_selection_policy(policy)
    print(*ort.InferenceSession("model.onnx", options).get_providers())
"""
    run = run_python(script)
    assert {name for name in run.stdout.split() if "Reprise" in name} == {"RepriseExecutionProvider"}, run.stderr


@pytest.mark.parametrize("routes", [None, "gfx=cuda"])
def test_no_gpu_provider_follows_the_provider_of_device_tensors(added_providers, routes):
    assert package().session(b"", device="hip", device_tensors=True, routes=routes).has_providers()
    assert added_providers == []
