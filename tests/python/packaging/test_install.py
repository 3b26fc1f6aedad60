"""Each method in docs/installation.md gives a program that runs a model without the source and build trees."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.captures import layer_array, save_capture, wavenet
from tests.support.manual import BLOCKS
from tests.support.models.small import NEGATE, save
from tests.support.paths import BUILD, CORES, ROOT
from tests.support.sound import read, write

VERSION = re.search(r"project\(reprise VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
SONAME = f"libreprise.so.{VERSION.rpartition('.')[0]}"
PLUGIN = "lib/libonnxruntime_ep_reprise.so"
RESULT = f"{VERSION} -1 -2 -3 refused"

HIDE_TREES = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'


def run(*command, **environment):
    return subprocess.check_output(command, env=os.environ | environment, errors="surrogateescape")


def alone(*command, **environment):
    """Runs the command with the checkout and its build folder hidden."""
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE_TREES, "sh", BUILD, ROOT]
    return run(*hidden, *command, REPRISE_CACHE_DIR=str(Path("kernels").resolve()), **environment)


@pytest.fixture(autouse=True)
def _program_and_model(plain_environment):
    shutil.copy(ROOT / "tests/install/main.cpp", "main.cpp")
    save(NEGATE)


def build_with_cmake(prefix):
    Path("CMakeLists.txt").write_text(BLOCKS["installation/using-the-package.cmake"])
    alone("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    alone("cmake", "--build", "build")
    return "build/app"


def build_with_pkg_config(prefix):
    flags = alone(
        "pkg-config", "--cflags", "--libs", f"reprise = {VERSION}", PKG_CONFIG_LIBDIR=f"{prefix}/lib/pkgconfig"
    )
    alone("c++", "-std=c++20", "main.cpp", *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib", "-o", "app")
    return "./app"


def check_commands(prefix):
    assert "y: float32 [1, 3]" in alone(prefix / "bin/reprise", "run", "model.onnx")
    assert "B01" in alone(prefix / "bin/reprise-repros", "--list")
    assert "--graph" in alone(prefix / "bin/reprise-replay-bench", "--help")
    assert "render" in alone(prefix / "bin/reprise-audio", "--help")


def test_the_installed_tree_works_after_a_move():
    run("cmake", "--install", BUILD, "--prefix", Path("first").resolve())
    prefix = Path("first").rename("moved à part").resolve()
    assert alone("find", ROOT, "-mindepth", "1") == ""
    assert (prefix / "lib/libreprise.so").readlink() == Path(SONAME)
    assert (prefix / PLUGIN).exists() == (BUILD / PLUGIN).exists()
    assert [path.name for path in prefix.glob("include/*")] == ["reprise"]
    for build in (build_with_cmake, build_with_pkg_config):
        assert alone(build(prefix)) == RESULT
    check_commands(prefix)


def test_the_audio_library_and_plugin_work_after_a_move():
    run("cmake", "--install", BUILD, "--prefix", Path("first").resolve())
    prefix = Path("first").rename("moved apart").resolve()
    Path("main.cpp").write_text(BLOCKS["audio-engine/using-the-library.cpp"])
    Path("CMakeLists.txt").write_text(BLOCKS["audio-engine/using-the-library.cmake"])
    alone("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    alone("cmake", "--build", "build")
    flags = alone("pkg-config", "--cflags", "--libs", "reprise-audio", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    alone("c++", "-std=c++20", "main.cpp", *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib", "-o", "app")

    click = write("click.wav", np.eye(1, 256), 44100)
    save_capture("amp.nam", wavenet(layer_array(1, 2, 1, [1])), np.zeros((1, 1)))
    write("cabinet.wav", [[0.5]], 44100)
    alone(prefix / "bin/reprise-audio", "render", click, "out.wav", "--model=amp.nam", "--ir=cabinet.wav", "--block=64")
    for program in ("build/app", "./app"):
        assert list(map(float, alone(program).split())) == pytest.approx([64, read("out.wav")[0][0, 0]])
    alone("lv2apply", "-i", click, "-o", "out.wav", "urn:reprise:audio:mono", LV2_PATH=str(prefix / "lib/lv2"))
    assert read("out.wav")[0][0, 0] == 1
    for binary in (prefix / "bin/reprise-audio", prefix / "lib/lv2/reprise.lv2/reprise.so"):
        assert "fftw" not in run("ldd", binary)


@pytest.mark.slow
def test_the_debian_packages():
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packages")
    needs = {}
    for package in Path("packages").glob("*.deb"):
        name = run("dpkg-deb", "--field", package, "Package").strip()
        needs[name] = {each.split()[0] for each in run("dpkg-deb", "--field", package, "Depends").split(",")}
        run("dpkg-deb", "--extract", package, "root")
    assert needs.keys() == {"reprise", "reprise-audio"}
    assert {"libc6", "libstdc++6", "libzstd1", "libxxhash0"} <= needs["reprise"]
    assert not [name for name in needs["reprise"] if re.search("fftw|jack|boost|-dev", name)]
    assert {"reprise", "libsndfile1"} <= needs["reprise-audio"]
    assert not [name for name in needs["reprise-audio"] if "fftw" in name]
    assert Path("root/usr/share/doc/reprise-audio/copyright").read_text() == (ROOT / "LICENSE").read_text()
    assert Path("root/usr/lib/lv2/reprise.lv2/manifest.ttl").exists()

    prefix = Path("root/usr").resolve()
    for build in (build_with_cmake, build_with_pkg_config):
        assert alone(build(prefix)) == RESULT
    check_commands(prefix)


def test_a_parent_project_gets_the_library_alone_and_keeps_its_settings():
    Path("CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(parent CXX)
add_subdirectory("{ROOT}" reprise)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE reprise::reprise)
""")
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "benchmark", "GTest", "PkgConfig")]
    run("cmake", "-G", "Ninja", "-B", "build", "--no-warn-unused-cli", *absent)
    commands = run("ninja", "-C", "build", "-t", "commands").splitlines()
    assert set(re.findall(r" -o (\S+)(?<!\.o) ", "\n".join(commands))) == {
        "app",
        f"reprise/lib/libreprise.so.{VERSION}",
    }
    assert not [command for command in commands if "-Werror" in command]
    (ours,) = (command for command in commands if command.endswith(f"{Path.cwd()}/main.cpp"))
    assert re.findall(r" (-[IWODf]\S*|-std\S*|-isystem)", ours.replace(str(ROOT), "")) == ["-I/include", "-std=gnu++20"]
    assert not re.findall("^(?:CPACK_|CMAKE_INSTALL_LIBDIR).*", Path("build/CMakeCache.txt").read_text(), re.MULTILINE)
    run("cmake", "--install", "build", "--prefix", "prefix")
    assert not Path("prefix").exists()


@pytest.mark.slow
def test_fetch_content():
    """Builds the last commit's library, unoptimised."""
    Path("CMakeLists.txt").write_text(BLOCKS["installation/as-a-subproject.cmake"])
    revision = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    run("cmake", "-G", "Ninja", "-B", "build", f"-DREPRISE_URL={ROOT.as_uri()}", f"-DREPRISE_COMMIT={revision}")
    run("cmake", "--build", "build", "--parallel", str(CORES))
    run("cmake", "--install", "build", "--prefix", Path("prefix").resolve())
    shutil.rmtree("build")
    assert alone("prefix/bin/app") == RESULT
