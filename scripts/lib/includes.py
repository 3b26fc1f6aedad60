"""What the project's C++ files include. Paths are relative to the repository's root, which is the current folder."""

import os
import re
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
INCLUDE_ROOTS = [Path(name) for name in ("include", "src", "tests")]


def included_names(path: Path) -> list[str]:
    return INCLUDE.findall(path.read_text())


@cache
def direct_includes(path: Path) -> set[Path]:
    """The project's own files among them."""
    candidates = (root / name for name in included_names(path) for root in (*path.parents, *INCLUDE_ROOTS))
    return {Path(os.path.normpath(candidate)) for candidate in candidates if candidate.is_file()}


def files_read_by(source: Path) -> set[Path]:
    """The source and the project's headers that it includes."""
    found, pending = {source}, [source]
    while pending:
        new = direct_includes(pending.pop()) - found
        found |= new
        pending += new
    return found
