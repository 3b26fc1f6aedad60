"""Runs clang-tidy, from the repository's root, on as few sources as cover the files that changed.

A clean source leaves a stamp, named by a hash of all that decides the result, and is then not checked again.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.lib.includes import files_read_by
from tests.support.paths import CORES

CLANG_TIDY = "clang-tidy-16"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def changed_since(revision: str) -> set[Path]:
    names = output_of("git", "diff", "-z", "--name-only", revision, "--")
    names += output_of("git", "ls-files", "-z", "--others", "--exclude-standard")
    return {Path(name) for name in names.split("\0") if name}


def covering_sources(changed: set[Path], reads: dict[Path, set[Path]]) -> set[Path]:
    """Each changed source, and for each changed header one source that includes it."""
    chosen = changed & reads.keys()
    for header in sorted(changed - chosen):
        users = [source for source in sorted(reads) if header in reads[source]]
        if users and chosen.isdisjoint(users):
            chosen.add(min(users, key=lambda source: len(reads[source])))
    return chosen


def compile_commands(build: Path) -> dict[Path, str]:
    """Without the names of the checkout and the build folder, so that stamps hold in any clone."""
    root = Path.cwd()
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(os.path.relpath(Path(entry["file"]).resolve(), root))
        commands[source] = entry["command"].replace(str(build), "BUILD").replace(str(root), "ROOT")
    return commands


def stamp_name(settings: str, files: set[Path]) -> str:
    content = [settings, *((str(path), path.read_text()) for path in sorted(files))]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def is_clean(source: Path, build: Path) -> bool:
    command = [CLANG_TIDY, "--quiet", "-p", str(build), "--extra-arg=-Wno-unknown-warning-option", str(source)]
    run = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"{source}: clean" if run.returncode == 0 else f"{source}:\n{run.stdout}", flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--stamps", type=Path, required=True)
    parser.add_argument("--since", metavar="REV", help="default: every file counts as changed")
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("files", type=Path, nargs="+", help="the project's sources and headers")
    options = parser.parse_args()

    commands = compile_commands(options.build)
    reads = {source: files_read_by(source) for source in options.files if source in commands}
    changed = set(options.files) & changed_since(options.since) if options.since else set(options.files)
    settings = output_of(CLANG_TIDY, "--version") + Path(".clang-tidy").read_text()
    stamps = {
        source: options.stamps / stamp_name(settings + commands[source], reads[source])
        for source in sorted(covering_sources(changed, reads))
    }
    options.stamps.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        if not stamps[source].exists() and not is_clean(source, options.build):
            return False
        stamps[source].touch()
        return True

    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(check, stamps)).count(False)
    for path in sorted(changed.difference(*reads.values())):
        print(f"{path}: not checked, since the build does not compile it")
    print(f"clang-tidy: {failures} of {len(stamps)} sources have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
