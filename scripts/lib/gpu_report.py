"""Runs commands, and keeps a Markdown report of them."""

import os
import re
import shlex
import signal
import subprocess
import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SUMMARY_LINES = 12


@dataclass
class Entry:
    name: str
    outcome: str
    """One of passed, failed and left out."""
    text: str


@dataclass
class Check:
    name: str
    command: Sequence[str | Path]
    must_print: str | None = None
    """A pattern for one whole line of the output."""

    def entry(self, outcome: str, text: str) -> Entry:
        return Entry(self.name, outcome, f"$ {shlex.join(map(str, self.command))}\n{text}")


def verbatim(text: str) -> str:
    """An indented block, which nothing in the text can end. The user's name stays out of it."""
    return textwrap.indent(re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?=/)", "~", text.rstrip()), "    ")


def run_limited(command: Sequence[str | Path], seconds: float) -> tuple[str, str | None]:
    """All that the command printed, and how it failed, if it did."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", start_new_session=True
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
            os.killpg(process.pid, signal.SIGKILL)
            if isinstance(stop, KeyboardInterrupt):
                raise
            return process.communicate()[0], f"stopped after {seconds:g} s"
    if process.returncode < 0:
        return output, signal.strsignal(-process.returncode)
    return output, f"exit status {process.returncode}" if process.returncode else None


class Report:
    """The file is rewritten before and after each command, so that it tells which one took the machine down."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.timeout = timeout
        self.facts = {"Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())}
        self.entries: list[Entry] = []

    def run(self, name: str, command: Sequence[str | Path], must_print: str | None = None) -> None:
        self.run_together([Check(name, command, must_print)], 1)

    def run_together(self, checks: Sequence[Check], jobs: int) -> None:
        unfinished = [check.entry("failed", "(it did not end)") for check in checks]
        self.write([*self.entries, *unfinished])
        with ThreadPoolExecutor(jobs) as pool:
            # Only the main thread sees Ctrl-C, and can end a long command at once.
            texts = (pool.map if len(checks) > 1 else map)(self.perform, checks)
            for done, check in enumerate(checks, 1):
                print(f"== {check.name}", flush=True)
                outcome, text = next(texts)
                print(*text.splitlines()[-SUMMARY_LINES:], sep="\n", flush=True)
                self.entries.append(check.entry(outcome, text))
                self.write([*self.entries, *unfinished[done:]])

    def perform(self, check: Check) -> tuple[str, str]:
        """The outcome, and the text for the report."""
        start = time.monotonic()
        output, fault = run_limited(check.command, self.timeout)
        if not fault and check.must_print and not re.search(f"^{check.must_print}$", output, re.MULTILINE):
            fault = f"no line matches '{check.must_print}'"
        ending = f"({fault or 'passed'}, {time.monotonic() - start:.0f} s)"
        return "failed" if fault else "passed", f"{output.rstrip()}\n{ending}"

    def fail(self, name: str, reason: str) -> None:
        self.entries.append(Entry(name, "failed", reason))

    def leave_out(self, name: str, reason: str) -> None:
        self.entries.append(Entry(name, "left out", reason))

    def write(self, entries: list[Entry]) -> None:
        facts = "\n".join(f"{key}: {value}" for key, value in self.facts.items())
        table = "\n".join(["| Check | Outcome |", "|---|---|", *(f"| {e.name} | {e.outcome} |" for e in entries)])
        sections = [f"## {entry.name}: {entry.outcome}\n\n{verbatim(entry.text)}" for entry in entries]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("\n\n".join(["# Reprise GPU check", verbatim(facts), table, *sections]) + "\n")

    def finish(self) -> int:
        """Prints the summary, and gives the exit status."""
        self.write(self.entries)
        print("== summary")
        for entry in self.entries:
            if entry.outcome != "passed":
                print(f"{entry.outcome.upper()} {entry.name}: {entry.text.splitlines()[-1]}")
        totals = Counter(entry.outcome for entry in self.entries)
        print(f"The report is {self.path}")
        print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['left out']} skipped")
        return 1 if totals["failed"] else 0
