"""The benchmark's JSON file, written again after each measurement so that a run cut short keeps what it has."""

import json
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

VERSION = 3
Json = dict[str, Any]


class Results:
    def __init__(self, path: Path, facts: Json) -> None:
        self.path = path
        self.data: Json = {
            "version": VERSION,
            **facts,
            "models": {},
            "language": {},
            "shapes": {},
            "bandwidth": {},
            "third_party": {},
            "failures": {},
        }
        self.lock = threading.Lock()
        self.start = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        self.save()

    def save(self) -> None:
        partial = self.path.with_name(f"{self.path.name}.partial")
        partial.write_text(json.dumps(self.data, indent=1) + "\n")
        partial.replace(self.path)

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:6.1f} s  {text}", file=sys.stderr, flush=True)

    def set(self, place: str, value: Any) -> None:
        """Stores a value. `place` is a path of keys, separated by slashes."""
        *outer, last = place.split("/")
        with self.lock:
            entry = self.data
            for key in outer:
                entry = entry.setdefault(key, {})
            entry[last] = value
            self.save()

    def attempt(self, place: str, measure: Callable[..., Any], *arguments: Any) -> bool:
        """Stores what `measure` returns, or else why it failed."""
        try:
            self.set(place, measure(*arguments))
        except Exception as error:
            self.set(f"failures/{place.replace('/', ' ')}", f"{type(error).__name__}: {error}")
            self.say(f"{place} failed: {error}")
            return False
        self.say(place)
        return True
