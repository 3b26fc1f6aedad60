"""Checks and times Reprise against PyTorch and a device copy. See scripts/benchmark, which runs this."""

import argparse
import datetime
import importlib.metadata
import os
import secrets
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.bandwidth import BYTES, SWEEPS
from benchmarks.bandwidth_part import BandwidthPart
from benchmarks.cases import GROUPS, WIDE, Case
from benchmarks.language_cases import LANGUAGE
from benchmarks.language_part import LanguagePart
from benchmarks.model_part import ModelPart
from benchmarks.open_models import EXPORTS
from benchmarks.part import Part
from benchmarks.report.chart import chart
from benchmarks.report.results import Json, Results
from benchmarks.report.tables import TABLES
from benchmarks.report.verdicts import verdicts, wrong_results
from benchmarks.shapes_part import SHAPE_CASES, ShapesPart
from benchmarks.third_party_part import ThirdPartyPart
from tests.support.command import reprise_json
from tests.support.paths import BUILD, CORES


def third_party_cases() -> list[Path]:
    data = os.environ.get("REPRISE_TEST_DATA")
    return sorted(path.parent for path in Path(data).glob("models/*/model.onnx")) if data else []


def groups() -> dict[str, list[str]]:
    return {
        **{name: [case.name for case in cases] for name, cases in GROUPS.items()},
        "language": [case.name for case in LANGUAGE],
        "shapes": list(SHAPE_CASES),
        "bandwidth": [sweep.name for sweep in SWEEPS],
        "third-party": [case.name for case in third_party_cases()],
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/benchmark", usage="see %(prog)s --help", allow_abbrev=False)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE"))
    parser.add_argument("--json", type=Path, default=BUILD / "benchmark.json")
    parser.add_argument("--tune-seconds", type=float, default=10)
    parser.add_argument("--compile-seconds", type=int, default=600)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--bytes", type=int, default=BYTES)
    parser.add_argument("--seed", type=int, default=secrets.randbits(31))
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--timeout", type=float, default=900)
    parser.add_argument("--no-build", action="store_true")
    parser.add_argument("--dry-run", action="store_true", help="stop after checking the options and the packages")
    # The script starts this program in the repository's root. Relative paths are the caller's.
    parser.add_argument("--directory", type=Path, default=Path.cwd(), help="where the script was called")
    options = parser.parse_intermixed_args()
    os.chdir(options.directory)
    known = groups()
    cases = [name for members in known.values() for name in members]
    if unknown := [name for name in options.names if name not in known and name not in cases]:
        parser.error(f"there is no group or case '{unknown[0]}'; there are {', '.join([*known, *cases])}")
    if "third-party" in options.names and not known["third-party"]:
        parser.error("third-party needs REPRISE_TEST_DATA, with cases under models/")
    for name in ("runs", "bytes", "timeout", "compile_seconds"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be over 0, but is {value}")
    if not options.tune_seconds >= 0:
        parser.error(f"--tune-seconds must be 0 or more, but is {options.tune_seconds}")
    options.names = {member for name in options.names or known for member in known.get(name, [name])}
    return options


def facts(options: argparse.Namespace, packages: dict[str, str]) -> Json:
    device = reprise_json("devices", *(["--device", options.device] if options.device else []))["devices"][0]
    processors = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return {
        "date": datetime.date.today().isoformat(),
        "commit": os.environ.get("REPRISE_COMMIT") or None,
        "device": device,
        "host": {"processor": processors[0].partition(": ")[2], "cores": CORES},
        "packages": packages,
        "seed": options.seed,
        "tune_seconds": options.tune_seconds,
        "bandwidth_bytes": options.bytes,
        "groups": groups(),
        "measured": [name for name, cases in groups().items() if cases and options.names.issuperset(cases)],
    }


def run(options: argparse.Namespace, models: list[Case], results: Results, folder: Path) -> None:
    common = (results, folder, results.data["device"]["spec"], options.timeout, options.runs)
    parts: list[Part] = [
        LanguagePart(*common, [case for case in LANGUAGE if case.name in options.names], options.seed),
        ModelPart(*common, models, options.seed, options.tune_seconds, options.profile, options.compile_seconds),
        ShapesPart(*common, [case for case in SHAPE_CASES if case in options.names], options.seed),
        ThirdPartyPart(*common, [case for case in third_party_cases() if case.name in options.names]),
    ]
    if sweeps := [sweep for sweep in SWEEPS if sweep.name in options.names]:
        parts.append(BandwidthPart(*common, sweeps, options.bytes))
    with ThreadPoolExecutor(results.data["host"]["cores"]) as pool:
        list(pool.map(lambda part: part.prepare(), parts))
        list(pool.map(lambda check: check(), [check for part in parts for check in part.checks()]))
    for part in parts:
        part.measure()
    results.set("verdicts", verdicts(results.data))


def main() -> int:
    options = parse_options()
    models = [case for cases in GROUPS.values() for case in cases if case.name in options.names]
    exports = any(model in EXPORTS for case, model in SHAPE_CASES.items() if case in options.names)
    decodes = any(case.name in options.names for case in LANGUAGE)
    needed = ["onnxruntime", *(["torch", "transformers", "onnxscript"] if models or exports or decodes else [])]
    if {case.model for case in models} & {case.model for case in WIDE}:
        needed += ["timm", "torchvision", "torchaudio"]
    packages = {name: importlib.metadata.version(name) for name in needed}
    if options.dry_run:
        return 0
    results = Results(options.json, facts(options, packages))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(REPRISE_CACHE_DIR=f"{folder}/reprise", TORCHINDUCTOR_CACHE_DIR=f"{folder}/torch")
        run(options, models, results, Path(folder))
    data = results.data
    if picture := chart(data):
        options.json.with_suffix(".svg").write_text(picture, encoding="utf-8")
    print("\n\n".join(table for write in TABLES.values() if (table := write(data))))
    faults = [*wrong_results(data), *(f"{place}: {cause}" for place, cause in data["failures"].items())]
    print(*(f"FAILED {fault}" for fault in faults), f"The figures are in {options.json}", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except importlib.metadata.PackageNotFoundError as error:
        sys.exit(f"scripts/benchmark: error: python3 needs the package {error.name}")
    except (OSError, RuntimeError) as error:
        sys.exit(f"scripts/benchmark: error: {error}")
