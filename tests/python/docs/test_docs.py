"""Every example in the manual is run. manual.py says how a block is named."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import reprise
from tests.support.interpreter import run_python
from tests.support.manual import BLOCKS
from tests.support.models.small import save
from tests.support.paths import BUILD, ROOT

# It includes C++ blocks by their names, and gives each what it takes for granted.
EXAMPLES = ROOT / "tests/docs/examples.cpp"

# Blocks that repeat a file which other tests compile and run. A blank line may stand for lines left out.
QUOTED = {
    "README/reprise-2.cpp": "samples/hello_graph/main.cpp",
    **{name: "samples/hello_graph/main.cpp" for name in BLOCKS if re.fullmatch(r"first-graph/.*\.cpp", name)},
    **{name: "samples/hello_model/main.cpp" for name in BLOCKS if re.fullmatch(r"first-model/.*\.cpp", name)},
    "adding-an-operator/lower-it.cpp": "src/ops/onnx/activations.cpp",
    "adding-an-operator/list-it.cpp": "src/ops/onnx/activations.cpp",
    "adding-an-operator/test-it.python": "tests/support/recipes/elementwise.py",
    "language-models/the-sample.cpp": "samples/generate/generator.cpp",
    "repros/injecting-a-fault.cpp": "tests/device/stream_test.cpp",
}

# test_install.py makes projects of these.
PROJECTS = ["installation/using-the-package.cmake", "installation/as-a-subproject.cmake"]
PROJECTS += ["audio-engine/using-the-library.cpp", "audio-engine/using-the-library.cmake"]

# test_language_models.py runs these with a real model.
DECODERS = ["language-models/through-onnx-runtime.python", "language-models/with-onnxruntime-genai.python"]

# Each leaves a `session`. What it takes for granted comes before it.
SESSIONS = {
    "README/reprise-2.python": "import onnxruntime_ep_reprise",
    "onnx-runtime/onnx-runtime.python": "",
    "onnx-runtime/onnx-runtime-2.python": "import onnxruntime as ort, onnxruntime_ep_reprise\n"
    "options = ort.SessionOptions()",
    "onnx-runtime/warming-up.python": "import onnxruntime_ep_reprise",
}
# These run one after another, and each is followed by a value that it must have computed.
PACKAGE = {
    "README/reprise.python": ("results['logits'].sum()", 8256),
    "python/running-a-model.python": ("logits.sum()", 8256),
    "python/plans.python": ("logits.sum()", 8256),
    "python/your-own-kernels.python": ("values[-1]", 2046),
}
COMPARISON = "testing/add-a-test.python"

ENCODER = (
    "(int64[1, n] ids) => (float[1, n] logits) <int64 one = {1}> { next = Add(ids, one) logits = Cast<to = 1>(next) }"
)
DECODER = """(float16[1, 6, n, 64] ids, float16[1, 6, m, 64] past) => (float16[1, 6, ?, 64] present, int64[4] shape) {
    present = Concat<axis = 2>(past, ids)
    shape = Shape(present)
}"""
MASKER = "(float[256] frame) => (float[256] mask) { mask = Neg(frame) }"
FILTER = "(float[1, 1, n] x) => (float[1, 1, n] y) <float[1, 1, 3] w = {1, 2, 3}> { y = Conv<pads = [2, 0]>(x, w) }"


def test_no_example_is_left_out():
    included = re.findall(r'#include "(.*\.cpp)"', EXAMPLES.read_text())
    examples = {name for name in BLOCKS if Path(name).suffix not in (".sh", ".json", ".text")}
    assert examples == {*included, *QUOTED, *PROJECTS, *DECODERS, *SESSIONS, *PACKAGE, COMPARISON}


@pytest.mark.parametrize("name", QUOTED)
def test_a_quotation_is_what_its_file_has(name):
    def without_indents(text):
        return "\n" + "".join(line.strip() + "\n" for line in text.splitlines())

    source = without_indents((ROOT / QUOTED[name]).read_text())
    assert [part for part in BLOCKS[name].split("\n\n") if without_indents(part) not in source] == []


def test_the_cpp_examples():
    for name, code in BLOCKS.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(code)
    for name, graph in {"encoder": ENCODER, "decoder": DECODER, "masker": MASKER, "filter": FILTER}.items():
        save(graph, f"{name}.onnx")
    reprise("compile", "masker.onnx", "--output", "masker")
    shutil.copy("masker/kernels_0.so", "dsp.hipfb")

    # The examples that call HIP themselves get the cpu provider in the guise of libamdhip64.
    stand_in = BUILD / "lib/stand-in"
    libraries = [f"-L{BUILD}/lib", "-lreprise", f"-L{stand_in}", "-l:libamdhip64.so.6", "-Wl,-z,lazy"]
    flags = ["-std=c++20", "-D__HIP_PLATFORM_AMD__", f'-DSTAND_IN="{stand_in}"', f"-I{ROOT}/include", "-I."]
    subprocess.run(["c++", *flags, EXAMPLES, *libraries, f"-Wl,-rpath,{BUILD}/lib:{stand_in}"], check=True)
    subprocess.run(["./a.out"], check=True, timeout=600)


@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_of_onnxruntime(name, plugin):
    save(ENCODER, "encoder.onnx")
    save(ENCODER, "model.onnx")
    before = "import numpy\nids = numpy.arange(128)[None]"
    after = "print(session.get_providers()[0], session.run(None, {'ids': ids})[0].sum())"
    script = "\n".join([before, SESSIONS[name], BLOCKS[name], after])
    run = run_python(script)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split() == ["RepriseExecutionProvider", str(np.arange(1.0, 129).sum())]


def test_the_python_package(package):
    save(ENCODER, "encoder.onnx")
    steps = [f"{BLOCKS[name]}print({value})" for name, (value, _) in PACKAGE.items()]
    run = run_python("\n".join(["import numpy\nids = numpy.arange(128)[None]", *steps]))
    assert run.returncode == 0, run.stderr
    assert list(map(float, run.stdout.split())) == [expected for _, expected in PACKAGE.values()]


def test_the_comparison():
    names = {}
    exec(BLOCKS[COMPARISON], names)
    assert len(names["g"].results()) == 3
