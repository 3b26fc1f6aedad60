"""The README and the pages of docs/, as far as the tests read them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.paths import ROOT


@dataclass
class Page:
    path: Path
    prose: dict[str, str] = field(default_factory=dict)
    """The text of each section without its fenced blocks, by the heading's anchor."""
    blocks: dict[str, str] = field(default_factory=dict)
    """Each fenced block, by a name such as `graphs/nodes.cpp`. A section's second of that language is `nodes-2.cpp`."""


def read_page(path: Path) -> Page:
    page, anchor = Page(path), ""
    seen: Counter[tuple[str, str]] = Counter()
    pieces = r"^ *```(?P<language>\S*)\n(?P<code>(?s:.*?))^ *```$|^#+ (?P<heading>.*)|^.*\n"
    for piece in re.finditer(pieces, path.read_text(), re.MULTILINE):
        if piece["heading"]:
            anchor = re.sub(r"[^\w -]", "", piece["heading"].lower()).replace(" ", "-")
            page.prose.setdefault(anchor, "")
        elif piece["code"] is not None:
            seen[key := (anchor, piece["language"])] += 1
            number = f"-{seen[key]}" if seen[key] > 1 else ""
            page.blocks[f"{path.stem}/{anchor}{number}.{piece['language']}"] = piece["code"]
        else:
            page.prose[anchor] = page.prose.get(anchor, "") + piece[0]
    return page


PAGES = {path: read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = {name: code for page in PAGES.values() for name, code in page.blocks.items()}
