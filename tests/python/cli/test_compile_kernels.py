"""`reprise compile` on kernel source, and the sample that loads what it writes."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.command import call, refusal, reprise
from tests.support.models.small import NEGATE, save
from tests.support.paths import BUILD, ROOT

SOURCE = """#include <sizes.h>
template <int kCount> __global__ void staged(float* x, int i) {
  __shared__ float values[kCount];
  values[threadIdx.x] = x[i];
  __syncthreads();
  x[0] = values[i];
}
extern "C" __global__ void spills(float* x, int i) {
  volatile float values[SCALE * kWords];
  values[i] = x[0];
  x[1] = values[i / 2];
}
"""
OPTIONS = ["-I", "my headers", "-DSCALE=2", "--instance", "staged<100>"]


@pytest.fixture(autouse=True)
def files():
    Path("my headers").mkdir()
    Path("my headers/sizes.h").write_text("constexpr int kWords = 128;\n")
    Path("k.hip").write_text(SOURCE)


def table_of(source, arch):
    run = call("compile", source, "--arch", arch, "-o", "k.co", *OPTIONS)
    if "cannot load" in run.stderr and not arch.startswith("cpu"):
        pytest.skip(run.stderr)
    assert run.returncode == 0, run.stderr
    summary, _, *rows = run.stdout.splitlines()
    assert summary == f"k.co: 2 kernels for {arch}, {Path('k.co').stat().st_size} bytes"
    return {cells[4]: cells[:4] for cells in (row.split(maxsplit=4) for row in rows)}


@pytest.mark.parametrize("arch", ["cpu", "cpu:gfx942", "gfx90a", "sm_80", "sm_90"])
def test_each_kernels_resources_are_printed(arch):
    table = table_of("k.hip", arch)
    staged, spills = table["staged<100>(float*, int)"], table["spills"]
    assert (staged[2], spills[2]) == ("400", "0")
    if arch.startswith("cpu"):
        assert spills == ["-", "-", "0", "-"]
        return
    assert 2 <= int(staged[0]) <= 32
    assert staged[1].isdigit() == arch.startswith("gfx")
    assert staged[3] == "0"
    assert 1024 <= int(spills[3]) <= 1024 + 16


def test_a_file_from_windows_gives_the_same():
    Path("K.CU").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    assert table_of("K.CU", "cpu") == table_of("k.hip", "cpu")


def test_mistakes_are_explained_and_nothing_is_overwritten():
    Path("k.co").write_text("old")
    Path("bad.hip").write_text("\noops x;\n")
    Path("wide.hip").write_text(SOURCE, encoding="utf-16")
    for source, options, words in [
        ("bad.hip", [], "bad.hip:2:"),
        ("wide.hip", [], "must be UTF-8"),
        ("none.hip", [], "none.hip"),
        ("k.hip", ["-D", "A B"], "is not NAME or NAME=VALUE"),
    ]:
        assert words in refusal("compile", source, "--arch", "cpu", "-o", "k.co", *options)
    assert "unknown architecture" in refusal("compile", "k.hip", "--arch", "mi300", "-o", "k.co")
    assert "names a source file" in refusal("compile", "k.hip", "--arch", "cpu", "-o", "./k.hip", *OPTIONS)
    assert "is a folder" in refusal("compile", "k.hip", "--arch", "cpu", "-o", "my headers", *OPTIONS)
    assert "only for a model" in refusal("compile", "k.hip", "-o", "k.co", "--shape", "x=1", status=2)
    assert "only for kernel source" in refusal("compile", save(NEGATE), "-o", "plan", "-DA", status=2)
    assert (Path("k.co").read_text(), Path("k.hip").read_text()) == ("old", SOURCE)


def test_a_file_of_templates_alone_gets_a_warning():
    Path("t.hip").write_text("template <class T> __global__ void k(T*) {}")
    assert "--instance" in call("compile", "t.hip", "--arch", "cpu", "-o", "k.co").stderr


@pytest.mark.parametrize("device", ["cpu", "cpu:gfx942"])
def test_the_sample_replays_a_kernel_from_a_file(device):
    reprise("compile", ROOT / "samples/hello_module/hello.hip", "--arch", device, "-o", "hello.co")
    variables = {**os.environ, "REPRISE_DEVICE": device}
    output = subprocess.check_output([BUILD / "bin/hello_module", "hello.co"], env=variables, text=True)
    assert output == "hello ran 3 times\n"
