"""The public headers stand alone, and libreprise.so exports what they declare and nothing else."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.paths import BUILD, ROOT

LIBRARY = BUILD / "lib/libreprise.so"
# hip.hpp is for programs that have HIP's headers, and tests/interop compiles it before any other.
HEADERS = sorted(path for path in ROOT.glob("include/reprise/*.hpp") if path.name != "hip.hpp")
FLAGS = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include", "-xc++", "-"]
FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl")

# Plan names it only to make it a friend.
FRIEND = "reprise::runtime::prepared_plan_of(reprise::Plan const&)"
# What a program needs to catch an Error, or to copy one.
ERROR_CLASS = {f"{part} for reprise::Error" for part in ("typeinfo", "typeinfo name", "vtable")}


def output_of(*command, given=None):
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def demangled(symbols):
    return set(output_of("c++filt", given="\n".join(symbols)).splitlines())


def declarations(node):
    """Yields the declarations at any depth of namespaces and classes, except templates."""
    yield node
    if node.get("kind") in ("NamespaceDecl", "CXXRecordDecl"):
        for inner in node.get("inner", []):
            yield from declarations(inner)


def is_defined(function):
    has_body = any(inner.get("kind") == "CompoundStmt" for inner in function.get("inner", []))
    return has_body or any(key in function for key in ("isImplicit", "explicitlyDefaulted", "explicitlyDeleted"))


def public_functions():
    """The functions in the public headers, as clang parses them: those only declared, and those defined inline."""
    source = "".join(f'#include "{path}"\n' for path in HEADERS)
    dump = output_of(
        "clang++-19", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=reprise", *FLAGS, given=source
    )
    namespaces = json.loads("[" + dump.replace("}\n{", "},{") + "]")
    functions = [each for top in namespaces for each in declarations(top) if each.get("kind") in FUNCTIONS]
    defined = demangled(each["mangledName"] for each in functions if is_defined(each))
    return demangled(each["mangledName"] for each in functions) - defined, defined


def test_the_library_exports_the_public_api_and_nothing_else():
    declared, inline = public_functions()
    assert {
        "reprise::version()",
        "reprise::Session::~Session()",
        "reprise::Float16::operator float() const",
    } <= declared
    exported = demangled(output_of("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split())
    assert (declared | ERROR_CLASS) - exported == {FRIEND}, "add it to cmake/exports.map"

    # Unoptimised code also has copies of inline functions, and of the members that the compiler writes.
    special_member = r"reprise::(\w+)::(~?\1|operator=)\((reprise::\1( const&|&&))?\)"
    others = exported - declared - inline - ERROR_CLASS
    assert [name for name in others if not re.fullmatch(special_member, name)] == []


def test_the_library_stays_loaded_for_its_threads():
    script = """import ctypes, _ctypes, sys
_ctypes.dlclose(ctypes.CDLL(sys.argv[1])._handle)
print(open("/proc/self/maps").read())"""
    assert "libreprise.so" in output_of(sys.executable, "-c", script, LIBRARY)


@pytest.mark.parametrize(
    ("program", "is_shared"), [("hello_graph", True), ("reprise-audio", True), ("audio_tests", False)]
)
def test_a_program_has_one_copy_of_the_library(program, is_shared):
    needs_library = "[libreprise.so." in output_of("readelf", "--dynamic", BUILD / "bin" / program)
    has_its_own = "_ZN7reprise6Device4bestEv\n" in output_of("nm", "--defined-only", BUILD / "bin" / program)
    assert (needs_library, has_its_own) == (is_shared, not is_shared)


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++-19", marks=pytest.mark.slow)])
@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_a_header_compiles_alone_with_the_standard_library(header, compiler):
    source = f"#include <reprise/{header.name}>\n"
    if header.name == "element_type.hpp":
        source += "float sum() { return float(reprise::Float16{1.5F}) + float(reprise::BFloat16{2.5F}); }\n"
    files_read = output_of(compiler, "-MD", "-MF", "-", *FLAGS, given=source)
    assert f"/include/reprise/{header.name}" in files_read
    assert not re.findall(r"\S*(?:/hip/|rocm|cuda)\S*", files_read.replace(f"{ROOT}/include/", ""))
