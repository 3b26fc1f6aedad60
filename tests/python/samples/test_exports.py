"""An exported graph in a driver engineer's hands. tests/repros shows that an export computes what its graph does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.python.samples.test_repros import PROGRAM, needs_headers, repros
from tests.support.paths import BUILD, ROOT

EXAMPLE = BUILD / "bin/export_example"
BENCH = BUILD / "bin/reprise-replay-bench"


def run(*command, status=0, **variables):
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def nodes_in(folder):
    return len(re.findall(r"^node ", Path(folder, "graph.txt").read_text(), re.MULTILINE))


@pytest.fixture
def _case():
    run(EXAMPLE, "my cäse", REPRISE_DEVICE="cpu:gfx942")


@needs_headers
def test_a_graph_of_200_nodes_passes_on_real_hip_and_with_a_fault_fails_and_shrinks(emulate, rocm):
    emulate("gfx942", EXAMPLE, "case")
    assert nodes_in("case") == 200
    hip = [f"-L{rocm}/lib", "-Wl,--no-as-needed", "-lamdhip64", f"-Wl,-rpath,{rocm}/lib"]
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-D__HIP_PLATFORM_AMD__", "-Wl,--allow-shlib-undefined"]
    run("c++", *flags, "case/repro.cpp", *hip, "-o", "repro")
    lines = emulate("gfx942", "./repro", "case").stdout.splitlines()
    assert re.fullmatch(r"HIP runtime 603\d+ on gfx942, 200 nodes", lines[0])
    assert lines[-1] == "not reproduced in 5 replays"
    assert "exported for gfx942, and this device is gfx90a" in emulate("gfx90a", "./repro", "case", status=2).stdout
    assert "cannot read ./graph.txt" in emulate("gfx942", "./repro", status=2).stdout

    # Under this name, reprise-repros takes the fault for the runtime itself.
    fault = Path("libamdhip64.so.6").resolve()
    source = ROOT / "tests/repros/faulty_hip.cpp"
    run("c++", "-std=c++20", "-shared", "-fPIC", f"-I{ROOT}/src", source, *hip, "-o", fault)

    def faulty(*command):
        return emulate("gfx942", "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', fault, *command, status=1).stdout

    difference = r"replay 1: byte \d+ of buffer \d+ is 0x.., and plain launches give 0x.."
    assert re.search(difference, faulty("./repro", "case"))
    report = faulty(PROGRAM, "--graph", "case", "--shrink", "least", "--timeout", "600")
    assert nodes_in("least") == 2
    assert "shrunk from 200 to 2 nodes in least" in report
    assert Path("least/repro.cpp").read_text() == Path("case/repro.cpp").read_text()
    assert re.search(difference, faulty("./repro", "least"))
    emulate("gfx942", "./repro", "least")


@pytest.mark.usefixtures("_case")
def test_a_graph_that_passes_is_reported_and_not_shrunk():
    output = repros("--graph", "my cäse", "--device", "cpu:gfx942", "--format", "json", "--shrink", "least").stdout
    (result,) = json.loads(output)["results"]
    assert (result["name"], result["title"], result["status"]) == ("graph", "my cäse", "pass")
    assert "no fault to shrink" in result["message"]
    assert not Path("least").exists()


@pytest.mark.usefixtures("_case")
def test_mistakes_with_a_graph_are_refused():
    for arguments, words in [
        (["--graph", "absent"], "cannot read absent/graph.txt"),
        (["--graph", ""], "name is empty"),
        (["--graph", "my cäse", "--shrink", ""], "name is empty"),
        (["--graph", "my cäse", "--shrink", "my cäse"], "is not an empty folder"),
        (["--graph", "my cäse", "B04"], "excludes"),
        (["--shrink", "least"], "requires --graph"),
    ]:
        assert words in repros(*arguments, status=2).stderr
    other = repros("--graph", "my cäse", "--device", "cpu", status=2)
    assert "exported for cpu:gfx942, and this device is cpu" in other.stdout


@pytest.mark.usefixtures("_case")
def test_the_benchmark_times_an_export_on_the_device_given():
    done = run(BENCH, "--graph", "my cäse", "--smoke", "--device=cpu:gfx942", "--benchmark_format=json")
    (result,) = json.loads(done.stdout)["benchmarks"]
    assert result["name"].startswith("exported/200/")
    assert min(result["replay_us"], result["launches_us"]) > 0
    assert "Ratios on cpu:gfx942" in done.stderr
    assert "exported for cpu:gfx942" in run(BENCH, "--graph", "my cäse", "--device", "cpu", status=1).stdout
    assert "cannot read absent" in run(BENCH, "--graph", "absent", status=1).stderr
    assert "'--device' needs a value" in run(BENCH, "--device", status=2).stderr
    assert "'--fast' is not an option" in run(BENCH, "--fast", status=2).stderr
