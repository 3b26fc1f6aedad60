"""The manual's links lead somewhere, and its commands and flags are those that the programs have."""

import re
import subprocess
from functools import cache
from urllib.parse import urlsplit

import pytest

from tests.support.manual import PAGES
from tests.support.paths import BUILD, ROOT

FLAG = r"(?<![\w-])--?[a-z][\w-]*"
COMMAND_LINE = PAGES[ROOT / "docs/command-line.md"]
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=[path.name for path in PAGES])


def links_of(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", "".join(page.prose.values())))
    return [url for url in map(urlsplit, links) if not url.scheme]


def code_in(prose):
    """Indented lines, and what stands between backticks."""
    return re.findall(r"^    (?:\$ )?(.*)", prose, re.MULTILINE) + re.findall(r"`([^`]+)`", prose)


@cache
def help_of(program, *subcommands):
    """Its flags and its subcommands."""
    text = subprocess.check_output([BUILD / "bin" / program, *subcommands, "--help"], text=True)
    flags = re.findall(FLAG, " ".join(re.findall(r"^  (-\S+)", text, re.MULTILINE)))
    return set(flags), re.findall(r"^  (\w[\w-]*)", text.partition("Subcommands:")[2], re.MULTILINE)


def all_flags(*command):
    flags, subcommands = help_of(*command)
    return flags.union(*(all_flags(*command, each) for each in subcommands))


def unknown_words(line):
    """Those of a command line that its program does not take."""
    program, *words = re.split(r"\s[#|>]", line)[0].split()
    command = [program]
    while words and help_of(*command)[1] and re.fullmatch(r"[a-z][\w-]*", words[0]):
        if words[0] not in help_of(*command)[1]:
            return words[:1]
        command.append(words.pop(0))
    return [flag for flag in re.findall(FLAG, " ".join(words)) if flag not in help_of(*command)[0]]


@each_page
def test_links_resolve(page):
    for link in links_of(page):
        target = (page.path.parent / link.path).resolve() if link.path else page.path
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in PAGES[target].prose, link.geturl()


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.path for link in links_of(PAGES[ROOT / "README.md"])}
    assert set(PAGES) - linked == {ROOT / "README.md"}


@each_page
def test_command_lines_use_what_the_programs_take(page):
    scripts = [line for name, code in page.blocks.items() if name.endswith(".sh") for line in code.splitlines()]
    lines = [line.removeprefix("build/bin/") for line in code_in("".join(page.prose.values())) + scripts]
    commands = [line for line in lines if re.match(r"reprise(-audio|-repros)?\s", line)]
    assert {line: unknown for line in commands if (unknown := unknown_words(line))} == {}


def test_a_wrong_command_line_is_noticed():
    assert unknown_words("reprise run a.onnx -i x=a-b.npy --seed=1  # --not-a-flag") == []
    assert unknown_words("reprise walk a.onnx") == ["walk"]
    assert unknown_words("reprise run a.onnx --dot") == ["--dot"]


def test_the_command_line_page_has_every_subcommand_and_flag_and_no_others():
    subcommands = help_of("reprise")[1]
    assert set(subcommands) <= set(COMMAND_LINE.prose)
    documented = set()
    for section, prose in COMMAND_LINE.prose.items():
        flags = set(re.findall(FLAG, " ".join(code for code in code_in(prose) if code.startswith("-"))))
        assert flags <= (all_flags("reprise", section) if section in subcommands else all_flags("reprise")), section
        documented |= set(re.findall(FLAG, prose))
    assert {flag for flag in all_flags("reprise") if flag.startswith("--")} <= documented
