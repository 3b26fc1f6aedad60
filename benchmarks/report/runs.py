"""Published figures come from several runs. Each group has those of the last run that measured it."""

from .results import Json

FACTS = ("date", "commit", "device", "host", "packages", "seed", "tune_seconds")
SECTIONS = ("models", "language", "shapes", "bandwidth", "third_party")
# A group's figures that belong to none of its cases.
EXTRAS = {"main": ("provider",), "bandwidth": ("copy_bytes_per_us", "bandwidth_bytes")}


def runs(data: Json) -> list[Json]:
    """The facts of each run, the latest first. Under `measured` are the groups that it ran in whole."""
    return [{key: data[key] for key in (*FACTS, "measured")}, *data.get("earlier_runs", [])]


def run_of(data: Json, group: str) -> Json:
    every = runs(data)
    return next((run for run in every if group in run["measured"]), every[0])


def copy_group(group: str, source: Json, target: Json) -> None:
    cases = target["groups"][group] = source["groups"][group]
    for section in SECTIONS:
        target[section] |= {name: case for name, case in source[section].items() if name in cases}
    extras = EXTRAS.get(group, ())
    target |= {key: source[key] for key in extras if key in source}
    names = {*cases, *extras}
    target["failures"] |= {step: cause for step, cause in source["failures"].items() if names & set(step.split()[:2])}


def merged(published: Json, new: Json, groups: list[str]) -> Json:
    """The published figures, with those of `groups` replaced by the new run's."""
    if not groups:
        raise ValueError("the run measured no whole group")
    if absent := [group for group in groups if group not in new["measured"]]:
        raise ValueError(f"the run did not measure the whole group '{absent[0]}'")
    kept = [group for group in new["groups"] if group not in groups]
    earlier = [{**run, "measured": [group for group in run["measured"] if group in kept]} for run in runs(published)]
    data = {
        **{key: new[key] for key in ("version", *FACTS, "bandwidth_bytes")},
        "measured": groups,
        "earlier_runs": [run for run in earlier if run["measured"]],
        "groups": dict(new["groups"]),
        **{section: {} for section in (*SECTIONS, "failures")},
    }
    for group in groups:
        copy_group(group, new, data)
    for run in earlier:
        for group in run["measured"]:
            copy_group(group, published, data)
    return data
