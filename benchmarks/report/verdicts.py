"""Judges the benchmark's JSON: whether the results are right, and whether each target is met."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import Any

from .results import Json

MIB = 1 << 20
ERROR_LIMIT = 1e-2
# TF32 arithmetic is over 1e-4 away, so it cannot pass for float32.
FLOAT32_ERROR_LIMIT = 2e-5
TORCH_MODES = ("compiled", "plain")
PEER_MODES = (*TORCH_MODES, "onnxruntime")
UNTUNED_GROUPS = ("wide", "float32", "tf32", "int8")
OUR_MODES = ("untuned", "tuned")
TIMES = "\N{MULTIPLICATION SIGN}"
RATIO = "{:.2f}" + TIMES
MET, MISSED, NOT_MEASURED = "met", "missed", "not measured"


def peer_mode(model: Json) -> str:
    return str(min(model["torch"], key=lambda mode: model["torch"][mode]["p50_us"]))


def our_mode(model: Json) -> str:
    return "tuned" if "tuned" in model else "untuned"


def p50(model: Json, mode: str) -> float:
    return float(model[mode]["replay"]["p50_us"])


def peer_error(model: Json) -> float:
    """The smaller of PyTorch's errors, or ONNX Runtime's for a quantised model. 0 if the run has neither."""
    return float(min((error for mode, error in model["errors"].items() if mode in PEER_MODES), default=0))


def error_limit(model: Json, mode: str = "untuned") -> float:
    if mode == "narrowed":
        return float(max(ERROR_LIMIT, 2 * model["errors"].get("float16", 0)))
    return max(FLOAT32_ERROR_LIMIT if model["precision"] == "fp32" else ERROR_LIMIT, 2 * peer_error(model))


def is_right(model: Json, mode: str) -> bool:
    return bool(model["errors"][mode] < error_limit(model, mode))


def speed_up(model: Json, mode: str | None = None) -> float:
    """A wrong result has no speed-up: this raises, as it does for a missing result."""
    mode = mode or our_mode(model)
    if not is_right(model, mode):
        raise KeyError(mode)
    return float(model["torch"][peer_mode(model)]["p50_us"]) / p50(model, mode)


def against_float16(model: Json, mode: str = "untuned") -> float:
    """A quantised or narrowed model's time, as a multiple of the same model's in float16."""
    if not is_right(model, mode):
        raise KeyError(mode)
    return p50(model, mode) / p50(model, "float16")


def memory_limit(model: Json, mode: str) -> float:
    """Counts the file's weights once, with no allowance for a second layout."""
    return float(model["weight_bytes"] + 1.2 * model[mode]["memory"]["live_bytes"] + 32 * MIB)


def memory_share(model: Json) -> float:
    modes = {"untuned", our_mode(model)}
    return float(max(model[mode]["memory"]["total_bytes"] / memory_limit(model, mode) for mode in modes))


def copy_share(data: Json, sweep: Json) -> float:
    if not sweep["error"] < ERROR_LIMIT:
        raise KeyError("error")
    return float(sweep["timing"]["bytes"] / sweep["timing"]["device_us"] / data["copy_bytes_per_us"])


def provider_overhead(data: Json) -> float:
    if not data["provider"]["error"] < ERROR_LIMIT:
        raise KeyError("error")
    return float(data["provider"]["p50_us"] - data["provider"]["direct_p50_us"])


def bucket_ratio(pair: Json) -> float:
    return float(pair["bucket_us"] / pair["exact_us"])


def mean_bucket_ratio(case: Json) -> float:
    return geometric_mean(map(bucket_ratio, case["pairs"]))


def if_right(traffic: Json) -> Json:
    if not traffic["error"] < ERROR_LIMIT:
        raise KeyError("error")
    return traffic


def arrival_ratio(traffic: Json) -> float:
    return float(if_right(traffic)["p50_us"] / traffic["repeat_p50_us"])


def worst_ratio(traffic: Json) -> float:
    return float(if_right(traffic)["worst"]["us"] / traffic["worst"]["repeat_us"])


def decoder_limit(case: Json) -> float:
    return max(ERROR_LIMIT, 2 * peer_error(case))


def decoder_time(case: Json, key: str = "token_us") -> float:
    if not case["errors"]["untuned"] < decoder_limit(case):
        raise KeyError("errors")
    return float(case["session"][key])


def torch_decoder_time(data: Json, kind: str) -> float:
    """Of a token or a prompt. PyTorch runs only the float16 decoder."""
    return float(min(data["language"]["decoder_fp16"][f"torch_{kind}"]["p50_us"].values()))


def decoder_speed_up(data: Json, kind: str, case: Json) -> float:
    return torch_decoder_time(data, kind) / decoder_time(case, f"{kind}_us")


def decoder_copy_share(data: Json, case: Json) -> float:
    rate = data["language"]["decoder_fp16"]["torch_token"]["copy_bytes_per_us"]
    return float(case["step_bytes"] / decoder_time(case) / rate)


def shape_cases(data: Json, kind: str) -> dict[str, Json]:
    """The cases of one kind: plans, decoding or traffic. Those that did not run are empty."""
    return {name: data["shapes"].get(name, {}) for name in data["groups"]["shapes"] if name.startswith(kind)}


def found(figure: Callable[..., Any], *arguments: Any) -> Any:
    """The figure, or None if the run lacks something that it needs."""
    try:
        return figure(*arguments)
    except KeyError:
        return None


def wrong_results(data: Json) -> list[str]:
    faults = []
    for name, model in data["models"].items():
        errors = model.get("errors", {})
        faults += [
            f"{name}, {mode}: an error of {errors[mode]:.1e}, and the limit is {error_limit(model, mode):.1e}"
            for mode in (*OUR_MODES, "narrowed")
            if mode in errors and not is_right(model, mode)
        ]
        if "zeroed" in errors and is_right(model, "zeroed"):
            faults.append(f"{name}: the check passes with a layer's weights zeroed")
    for name, case in data["language"].items():
        if "errors" in case and not (error := case["errors"]["untuned"]) < decoder_limit(case):
            faults.append(f"{name}: an error of {error:.1e}, and the limit is {decoder_limit(case):.1e}")
    for name, case in (data["shapes"] | data["bandwidth"]).items():
        if case.get("error", 0) >= ERROR_LIMIT:
            faults.append(f"{name}: an error of {case['error']:.1e}, and the limit is {ERROR_LIMIT:.1e}")
    if (error := data.get("provider", {}).get("error", 0)) >= ERROR_LIMIT:
        faults.append(f"minilm through ONNX Runtime: an error of {error:.1e}, and the limit is {ERROR_LIMIT:.1e}")
    return faults


@dataclass(frozen=True)
class Target:
    text: str
    """The target in words, as a format string that takes the limit."""
    form: str
    """The format string of a measured figure."""
    limit: float
    summary: Callable[[Iterable[float]], float]
    """Reduces the figures to one. With `max` the limit is an upper one, and otherwise a lower one."""
    figures: dict[str, float | None]
    """The figure of each case that the target covers, or None if it was not measured."""

    def judge(self) -> Json:
        known = {name: figure for name, figure in self.figures.items() if figure is not None}
        entry: Json = {"target": self.text.format(self.limit), "figure": None, "measured": ""}
        if not known:
            return {**entry, "verdict": NOT_MEASURED}
        figure, is_mean = self.summary(known.values()), self.summary is geometric_mean
        is_whole = len(known) == len(self.figures)
        holds = figure <= self.limit if self.summary is max else figure >= self.limit
        notes = [] if is_mean or len(self.figures) == 1 else [next(name for name in known if known[name] == figure)]
        notes += [] if is_whole else [f"{len(known)} of {len(self.figures)} cases"]
        # One case is enough to miss a limit that applies to every case, but a mean needs all of them.
        verdict = (MET if holds else MISSED) if is_whole or not (holds or is_mean) else NOT_MEASURED
        measured = self.form.format(figure) + (f" ({'; '.join(notes)})" if notes else "")
        return {**entry, "figure": figure, "measured": measured, "verdict": verdict}


def decoder_targets(data: Json) -> list[Target]:
    def of(figure: Callable[[Json], float], *kinds: str) -> dict[str, float | None]:
        names = [f"decoder_{kind}" for kind in kinds or ("fp16", "int4")]
        return {name: found(figure, data["language"].get(name, {})) for name in names}

    token, prompt = (partial(decoder_speed_up, data, kind) for kind in ("token", "prompt"))
    longer = of(lambda case: decoder_time(case, "long_token_us") - decoder_time(case))
    spacious = of(lambda case: decoder_time(case, "spacious_token_us") / decoder_time(case))
    bound = of(lambda case: case["onnxruntime"]["p50_us"] - decoder_time(case))
    experts = of(partial(decoder_copy_share, data), "experts")
    times, time = "{:g}" + TIMES, "{:.1f} µs"
    return [
        Target(f"A token in float16 is {times} as fast as PyTorch's", RATIO, 1.45, min, of(token, "fp16")),
        Target(f"A token in int4 is {times} as fast as that", RATIO, 3, min, of(token, "int4")),
        Target("4,000 cached tokens add at most {:g} µs", time, 100, max, longer),
        Target(f"With a capacity of 32,768 a token takes at most {times} as long", RATIO, 1.01, max, spacious),
        Target("ONNX Runtime with bound device tensors adds at most {:g} µs", time, 150, max, bound),
        Target(f"A prompt of 2,048 tokens is {times} as fast as PyTorch's", RATIO, 1, min, of(prompt)),
        Target("A token of a mixture of experts reaches {:.0%} of a copy", "{:.0%}", 0.5, min, experts),
    ]


def targets(data: Json) -> list[Target]:
    def over(section: str, figure: Callable[[Json], float], *groups: str) -> dict[str, float | None]:
        names = [name for group in groups for name in data["groups"][group]]
        return {name: found(figure, data[section].get(name, {})) for name in names}

    def over_shapes(kind: str, figure: Callable[[Json], float]) -> dict[str, float | None]:
        return {name: found(figure, case) for name, case in shape_cases(data, kind).items()}

    def error_share(model: Json) -> float:
        return float(max(model["errors"][mode] for mode in {"untuned", our_mode(model)}) / error_limit(model))

    def one(name: str, figure: Callable[[Json], float]) -> dict[str, float | None]:
        return {name: found(figure, data["models"].get(name, {}))}

    def speed_targets(subject: str, group: str, in_mean: float, each: float) -> list[Target]:
        ratios = over("models", speed_up, group)
        return [
            Target(f"{subject} are {times} as fast as PyTorch in the geometric mean", RATIO, in_mean, mean, ratios),
            Target(f"Each of them is {times} as fast", RATIO, each, min, ratios),
        ]

    six_at_each_size = ("main", "sizes", "batches")
    errors = over("models", error_share, *UNTUNED_GROUPS, *six_at_each_size)
    zeroed = over("models", lambda model: model["errors"]["zeroed"] / error_limit(model), "main")
    static, dynamic = one("resnet50_int8", against_float16), one("bert_dyn8", against_float16)
    narrowed = over("models", lambda model: against_float16(model, "narrowed"), "float32")
    defaults = over("models", lambda model: p50(model, "untuned") / p50(model, "tuned"), "main")
    sizes = over("models", lambda model: speed_up(model, "untuned"), "sizes")
    batches = over("models", speed_up, "batches")
    sweeps = over("bandwidth", lambda sweep: copy_share(data, sweep), "bandwidth")
    if data["bandwidth_bytes"] != 256 * MIB:
        sweeps = {}
    cold = over("models", lambda model: model["cold_first_result_ms"] / 1e3, *UNTUNED_GROUPS, "main")
    warm = over("models", lambda model: model["warm_first_result_ms"] / 1e3, "main")
    buckets = over_shapes("plans", mean_bucket_ratio)
    tokens = over_shapes("decoding", lambda case: case["host_p50_us"])
    arrivals = over_shapes("traffic", arrival_ratio)
    warm_ups = over_shapes("traffic", lambda case: if_right(case)["warm_up_s"])
    worst = over_shapes("traffic", worst_ratio)
    memory = over("models", memory_share, *six_at_each_size)
    overhead = {"minilm": found(provider_overhead, data)}
    times, share, mean = "{:g}" + TIMES, "{:.0%}", geometric_mean
    return [
        Target("No model's error exceeds the error limit", RATIO, 1, max, errors),
        Target("With a layer zeroed, every model's error exceeds it", RATIO, 1, min, zeroed),
        *speed_targets("Untuned, the 16 float16 models", "wide", 1.8, 1.15),
        *speed_targets("Untuned, the float32 models", "float32", 1.8, 1.1),
        *speed_targets("Untuned, the TF32 models", "tf32", 1.6, 1.1),
        Target(f"resnet50 in static int8 takes at most {times} its float16 time", RATIO, 1.1, max, static),
        Target(f"bert in dynamic int8 takes at most {times} its float16 time", RATIO, 1.5, max, dynamic),
        Target(
            f"With `--precision fp16`, a float32 model takes at most {times} its export's time",
            RATIO,
            1.1,
            max,
            narrowed,
        ),
        *speed_targets("Tuned, the six models", "main", 4, 1.5),
        Target(f"Tuned, bert is {times} as fast", RATIO, 2.4, min, one("bert", speed_up)),
        Target(f"Untuned, each of the six takes at most {times} its tuned time", RATIO, 1.3, max, defaults),
        Target(f"Untuned at other sizes, they are {times} as fast in the geometric mean", RATIO, 1.5, mean, sizes),
        Target(f"At batch 32, bert and resnet50 reach {times} PyTorch's throughput", RATIO, 0.85, min, batches),
        Target(f"Maps, transposes, Softmax and norms on 256 MiB reach {share} of a copy", share, 0.8, min, sweeps),
        Target("The first result takes under {:g} s with an empty cache", "{:.2f} s", 5, max, cold),
        Target("The first result takes under {:g} s with a warm cache", "{:.2f} s", 1, max, warm),
        Target(f"A bucket's plan takes at most {times} an exact plan's time, in the mean", RATIO, 1.15, max, buckets),
        Target("A new cache length costs the decoder under {:g} µs of host time", "{:.1f} µs", 30, max, tokens),
        Target(f"At p50, a request of a random shape takes at most {times} its repeat", RATIO, 1.1, max, arrivals),
        Target("The warm-up for those requests takes at most {:g} s", "{:.1f} s", 15, max, warm_ups),
        Target(f"After it, the worst request takes under {times} its repeat", RATIO, 3, max, worst),
        Target("At no size does one of the six exceed the memory limit", RATIO, 1, max, memory),
        Target("ONNX Runtime's Python `run` adds at most {:g} µs to minilm", "{:.1f} µs", 25, max, overhead),
        *decoder_targets(data),
    ]


def verdicts(data: Json) -> list[Json]:
    return [target.judge() for target in targets(data)]
