"""The benchmark's JSON as Markdown. Each function gives nothing if the run has none of its cases."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from .results import Json
from .runs import run_of, runs
from .verdicts import (
    MIB,
    RATIO,
    TORCH_MODES,
    against_float16,
    arrival_ratio,
    bucket_ratio,
    copy_share,
    decoder_copy_share,
    decoder_speed_up,
    decoder_time,
    error_limit,
    found,
    mean_bucket_ratio,
    memory_limit,
    our_mode,
    p50,
    peer_error,
    peer_mode,
    shape_cases,
    speed_up,
    torch_decoder_time,
    verdicts,
    worst_ratio,
)

ABSENT = "\N{EN DASH}"
TIME, ERROR = "{:,.1f}", "{:.1e}"
MODE_NAMES = {"compiled": "PyTorch compiled", "plain": "PyTorch plain"}

Column = tuple[str, str, Callable[[Json], Any]]
"""A column's heading, its format string, and how to find its figure in a case."""


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]) if lines else ""


def cell(form: str, figure: Callable[[Json], Any], case: Json) -> str:
    value = found(figure, case)
    return ABSENT if value is None else form.format(value)


def table(cases: dict[str, Json], *columns: Column, first: str = "Model") -> str:
    rows = ([name, *(cell(form, figure, case) for _, form, figure in columns)] for name, case in cases.items())
    return markdown([first, *(heading for heading, _, _ in columns)], rows)


def cases_of(data: Json, section: str, *groups: str) -> dict[str, Json]:
    return {name: data[section][name] for group in groups for name in data["groups"][group] if name in data[section]}


def peer(model: Json) -> Json:
    return dict(model["torch"][peer_mode(model)])


def ours(model: Json) -> Json:
    return dict(model[our_mode(model)])


def setting(data: Json) -> str:
    def row(run: Json) -> list[str]:
        names = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime"}
        is_tuned = run["tune_seconds"] and {"main", "batches"} & set(run["measured"])
        return [
            ", ".join(run["measured"]) or "Single cases",
            run["date"],
            run["commit"] or ABSENT,
            f"{run['device']['name']} (`{run['device']['spec']}`)",
            f"{run['host']['cores']} cores of {run['host']['processor']}",
            ", ".join(f"{name} {run['packages'][key]}" for key, name in names.items() if key in run["packages"]),
            f"{run['tune_seconds']:g} s" if is_tuned else ABSENT,
        ]

    headings = ["Groups, in one run", "Date", "Commit", "Device", "Host", "Packages", "Tuning for each model"]
    failed = f"\n\nThese steps failed: {', '.join(data['failures'])}." if data["failures"] else ""
    return markdown(headings, map(row, runs(data))) + failed


def headline_row(data: Json, group: str, subject: str) -> list[str]:
    """Empty unless every case of the group has a speed-up."""
    models = {name: data["models"].get(name, {}) for name in data["groups"][group]}
    ratios = {name: found(speed_up, model) for name, model in models.items()}
    if None in ratios.values():
        return []
    state = "tuned" if all(our_mode(model) == "tuned" for model in models.values()) else "untuned"
    uncompiled = ", ".join(name for name, model in models.items() if "compiled" not in model["torch"])
    return [
        f"{len(models)} {subject}, {state}" + (f" (`torch.compile` failed on {uncompiled})" if uncompiled else ""),
        f"**{RATIO.format(geometric_mean(ratios.values()))}**",
        *(
            f"{RATIO.format(ratios[name])} ({name})"
            for name in (end(ratios, key=ratios.__getitem__) for end in (min, max))
        ),
        run_of(data, group)["device"]["name"],
    ]


def headline(data: Json) -> str:
    subjects = {
        "wide": "vision, language and audio models in float16",
        "float32": "models in float32",
        "tf32": "models in TF32",
        "main": "small models in float16 or TF32",
    }
    rows = [row for group, subject in subjects.items() if (row := headline_row(data, group, subject))]
    introduction = (
        "From pinned input to pinned output, Reprise is this many times as fast as the faster of `torch.compile` in a\n"
        "graph and a plain graph:\n\n"
    )
    return introduction + markdown(["Models", "Geometric mean", "Worst", "Best", "Device"], rows) if rows else ""


def targets(data: Json) -> str:
    rows = ([each["target"], each["measured"] or ABSENT, each["verdict"]] for each in verdicts(data))
    return markdown(["Target", "Measured", "Verdict"], rows)


def latency(data: Json) -> str:
    return table(
        cases_of(data, "models", "main"),
        ("Type", "{}", lambda model: model["precision"]),
        ("Tuned p50", TIME, lambda model: p50(model, "tuned")),
        ("Untuned p50", TIME, lambda model: p50(model, "untuned")),
        *((f"{MODE_NAMES[mode]} p50", TIME, torch_p50(mode)) for mode in TORCH_MODES),
        ("Speed-up", RATIO, speed_up),
        ("Untuned speed-up", RATIO, lambda model: speed_up(model, "untuned")),
    )


def torch_p50(mode: str) -> Callable[[Json], float]:
    return lambda model: model["torch"][mode]["p50_us"]


def untuned_table(data: Json, groups: Sequence[str], *comparison: Column) -> str:
    return table(
        cases_of(data, "models", *groups),
        ("Reprise p50", TIME, lambda model: p50(model, "untuned")),
        *comparison,
        ("Kernels", "{}", lambda model: model["untuned"]["kernels"]),
        ("First result (s)", "{:.2f}", lambda model: model["cold_first_result_ms"] / 1e3),
        ("Error", ERROR, lambda model: model["errors"]["untuned"]),
        ("Peer's error", ERROR, lambda model: peer_error(model) or None),
        ("Limit", ERROR, error_limit),
    )


def against_torch(data: Json, *groups: str) -> str:
    times = ((f"{MODE_NAMES[mode]} p50", TIME, torch_p50(mode)) for mode in TORCH_MODES)
    return untuned_table(data, groups, *times, ("Speed-up", RATIO, speed_up))


def wide(data: Json) -> str:
    return against_torch(data, "wide")


def float32(data: Json) -> str:
    return against_torch(data, "float32", "tf32")


def narrowed(data: Json) -> str:
    return table(
        {name: model for name, model in cases_of(data, "models", "float32").items() if "narrowed" in model},
        ("With `--precision fp16`", TIME, lambda model: p50(model, "narrowed")),
        ("float16 export", TIME, lambda model: p50(model, "float16")),
        ("Ratio", RATIO, lambda model: against_float16(model, "narrowed")),
        ("Error", ERROR, lambda model: model["errors"]["narrowed"]),
        ("The export's error", ERROR, lambda model: model["errors"]["float16"]),
    )


def int8(data: Json) -> str:
    float16: Column = ("In float16", TIME, lambda model: p50(model, "float16"))
    return untuned_table(data, ["int8"], float16, ("Ratio", RATIO, against_float16))


def details(data: Json) -> str:
    return table(
        cases_of(data, "models", "main"),
        ("p99", TIME, lambda model: ours(model)["replay"]["p99_us"]),
        ("PyTorch's p99", TIME, lambda model: peer(model)["p99_us"]),
        ("Device time", TIME, lambda model: ours(model)["device_without_copies_us"]),
        ("PyTorch's device time", TIME, lambda model: peer(model)["device_us"]),
        ("Kernels", "{}", lambda model: ours(model)["kernels"]),
        ("PyTorch's kernels", "{}", lambda model: model["torch_kernels"][peer_mode(model)]),
    )


def errors(data: Json) -> str:
    return table(
        cases_of(data, "models", "main"),
        ("Tuned", ERROR, lambda model: model["errors"]["tuned"]),
        ("Untuned", ERROR, lambda model: model["errors"]["untuned"]),
        ("PyTorch", ERROR, lambda model: model["errors"][peer_mode(model)]),
        ("Limit", ERROR, error_limit),
        ("With a layer zeroed", ERROR, lambda model: model["errors"]["zeroed"]),
    )


def sizes(data: Json) -> str:
    return table(
        cases_of(data, "models", "sizes", "batches"),
        ("Untuned p50", TIME, lambda model: p50(model, "untuned")),
        ("Tuned p50", TIME, lambda model: p50(model, "tuned")),
        ("PyTorch p50", TIME, lambda model: peer(model)["p50_us"]),
        ("Speed-up", RATIO, speed_up),
        ("Error", ERROR, lambda model: model["errors"][our_mode(model)]),
    )


def start_and_memory(data: Json) -> str:
    return table(
        cases_of(data, "models", "main"),
        ("First result, empty cache (s)", "{:.2f}", lambda model: model["cold_first_result_ms"] / 1e3),
        ("Warm cache (s)", "{:.2f}", lambda model: model["warm_first_result_ms"] / 1e3),
        ("Device memory (MiB)", TIME, lambda model: ours(model)["memory"]["total_bytes"] / MIB),
        ("Weights in the file", TIME, lambda model: model["weight_bytes"] / MIB),
        ("Live tensors", TIME, lambda model: ours(model)["memory"]["live_bytes"] / MIB),
        ("Limit", TIME, lambda model: memory_limit(model, our_mode(model)) / MIB),
    )


def measured(data: Json, kind: str, key: str) -> dict[str, Json]:
    return {name: case for name, case in shape_cases(data, kind).items() if key in case}


def buckets(data: Json) -> str:
    rows = []
    for name, case in measured(data, "plans", "pairs").items():
        for pair in case["pairs"]:
            times = (TIME.format(pair[key]) for key in ("bucket_us", "exact_us"))
            kernels = (str(pair[key]) for key in ("bucket_kernels", "exact_kernels"))
            rows.append([name, str(pair["length"]), *times, RATIO.format(bucket_ratio(pair)), *kernels])
        rows.append([name, "Geometric mean", "", "", f"**{RATIO.format(mean_bucket_ratio(case))}**", "", ""])
    return markdown(["Case", "Length", "Bucket p50", "Exact p50", "Ratio", "Bucket's kernels", "Exact kernels"], rows)


def decoding(data: Json) -> str:
    return table(
        measured(data, "decoding", "token_p50_us"),
        ("Kernels", "{}", lambda case: case["kernels"]),
        ("Token p50", TIME, lambda case: case["token_p50_us"]),
        ("Worst token", TIME, lambda case: case["token_worst_us"]),
        ("Host time p50", TIME, lambda case: case["host_p50_us"]),
        ("Host time p99", TIME, lambda case: case["host_p99_us"]),
        ("Bare replay p50", TIME, lambda case: case["replay_p50_us"]),
        ("A token adds", TIME, lambda case: case["token_p50_us"] - case["replay_p50_us"]),
        first="Case",
    )


def tokens(data: Json) -> str:
    return table(
        cases_of(data, "language", "language"),
        ("Token", TIME, decoder_time),
        ("PyTorch in float16", TIME, lambda _: torch_decoder_time(data, "token")),
        ("Speed-up", RATIO, lambda case: decoder_speed_up(data, "token", case)),
        ("Share of a copy", "{:.0%}", lambda case: decoder_copy_share(data, case)),
        ("4,000 cached", TIME, lambda case: decoder_time(case, "long_token_us")),
        ("Capacity 32,768", TIME, lambda case: decoder_time(case, "spacious_token_us")),
        ("Through ONNX Runtime", TIME, lambda case: case["onnxruntime"]["p50_us"]),
        first="Case",
    )


def prompts(data: Json) -> str:
    return table(
        cases_of(data, "language", "language"),
        ("Prompt", TIME, lambda case: decoder_time(case, "prompt_us")),
        ("PyTorch in float16", TIME, lambda _: torch_decoder_time(data, "prompt")),
        ("Speed-up", RATIO, lambda case: decoder_speed_up(data, "prompt", case)),
        ("Error", ERROR, lambda case: case["errors"]["untuned"]),
        ("PyTorch's error", ERROR, peer_error),
        first="Case",
    )


def traffic(data: Json) -> str:
    return table(
        measured(data, "traffic", "p50_us"),
        ("Warm-up (s)", TIME, lambda case: case["warm_up_s"]),
        ("Request p50", TIME, lambda case: case["p50_us"]),
        ("Repeat p50", TIME, lambda case: case["repeat_p50_us"]),
        ("Ratio", RATIO, arrival_ratio),
        ("Request p99", TIME, lambda case: case["p99_us"]),
        ("Worst request", TIME, lambda case: case["worst"]["us"]),
        ("Against its repeat", RATIO, worst_ratio),
        ("Error", ERROR, lambda case: case["error"]),
        first="Case",
    )


def bandwidth(data: Json) -> str:
    by_type: dict[str, Json] = {}
    for name, sweep in cases_of(data, "bandwidth", "bandwidth").items():
        operation, _, type_name = name.rpartition("_")
        by_type.setdefault(operation, {})[type_name] = sweep
    shares = table(
        by_type,
        ("fp16", "{:.0%}", lambda sweeps: copy_share(data, sweeps["fp16"])),
        ("fp32", "{:.0%}", lambda sweeps: copy_share(data, sweeps["fp32"])),
        first="Case",
    )
    if not shares or "copy_bytes_per_us" not in data:
        return ""
    rate, size = data["copy_bytes_per_us"] / 1e3, data["bandwidth_bytes"] / MIB
    return f"Shares of a copy's {rate:,.0f} GB/s, on inputs of {size:g} MiB:\n\n{shares}"


def third_party(data: Json) -> str:
    return table(
        cases_of(data, "third_party", "third-party"),
        ("Kernels", "{}", lambda case: case["reprise"]["kernels"]),
        ("p50", TIME, lambda case: case["reprise"]["p50_us"]),
        ("p99", TIME, lambda case: case["reprise"]["p99_us"]),
        ("Check", "{}", lambda case: case["check"]),
    )


TABLES = {
    write.__name__: write
    for write in (
        setting,
        headline,
        wide,
        float32,
        narrowed,
        int8,
        latency,
        details,
        errors,
        sizes,
        start_and_memory,
        tokens,
        prompts,
        buckets,
        decoding,
        traffic,
        bandwidth,
        third_party,
        targets,
    )
}
