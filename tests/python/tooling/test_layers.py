"""The check of layers that scripts/lint runs, on a small tree with one fault at a time."""

import subprocess
from pathlib import Path

import pytest

from tests.support.interpreter import module_command

SOUND_TREE = {
    "include/reprise/error.hpp": "#include <string>",
    "include/reprise/session.hpp": '#include "reprise/error.hpp"',
    "src/core/log.hpp": '#include <fmt/format.h>\n#include "reprise/error.hpp"',
    "src/driver/table.hpp": '#include "core/log.hpp"',
    "src/compiler/target/target.hpp": '#include "core/log.hpp"',
    "graph/edges.hpp": '#include "driver/table.hpp"',
    "samples/audio/chain.hpp": "#include <reprise/session.hpp>",
    "samples/audio/stages/mixer.cpp": '#include "../chain.hpp"',
    "tests/support/cost.hpp": '#include "graph/edges.hpp"',
}


def check(tree):
    for name, text in tree.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    command = module_command("scripts.lib.layers", "--root", Path.cwd(), *tree)
    run = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    return run.returncode, run.stdout.splitlines()


def test_includes_that_lead_downward_pass():
    assert check(SOUND_TREE) == (0, [])


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("src/core/a.cpp", '#include "driver/table.hpp"', "includes src/driver/table.hpp, which is not below src/core"),
        ("src/compiler/a.cpp", "# include <driver/table.hpp>", "includes src/driver/table.hpp, which is not below"),
        ("src/driver/a.cpp", '#include "../../graph/edges.hpp"', "includes graph/edges.hpp, which is not below"),
        ("graph/a.cpp", '#include "reprise/session.hpp"', "includes include/reprise/session.hpp, which is not below"),
        ("graph/a.cpp", '#include "support/cost.hpp"', "includes tests/support/cost.hpp, which is not below"),
        ("include/reprise/model.hpp", '#include "core/log.hpp"', "includes core/log.hpp, which is neither public"),
        ("include/reprise/model.hpp", "#include <fmt/format.h>", "includes fmt/format.h, which is neither public"),
        ("samples/audio/a.cpp", '#include "core/log.hpp"', "includes src/core/log.hpp, but may use only the public"),
        ("benchmarks/a.cpp", '#include "core/log.hpp"', "includes src/core/log.hpp, but may use only the public"),
        ("src/new/a.cpp", "", "belongs to no layer"),
        ("include/reprise/new.hpp", "", "belongs to no layer"),
    ],
)
def test_each_kind_of_fault_is_named(name, text, fault):
    status, (line,) = check(SOUND_TREE | {name: text})
    assert status == 1
    assert line.startswith(f"{name}: {fault}")
