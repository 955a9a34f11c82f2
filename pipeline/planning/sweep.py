"""A sweep: a grid of settings, each tried on validation tasks, and what follows if it wins."""

import io
import itertools
import math
import re
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

from ruamel.yaml import YAML

from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.layers import merge

from . import runs
from .datasets import Datasets, Planned
from .params import Params, Run, pick
from .schedule import Schedule

MOST_SETTINGS = 1000  # of one learner
WINNER = runs.Folders("data/tuned/models/{learner}", "data/tuned/logs/{learner}")
Axes = dict[str, list[Any]]  # each key's values


def axes(params: Params) -> dict[str, Axes]:
    """By the learner that they tune, itself or through a rule."""
    algos = {run.algo: params.top["algos"][run.algo]["learner"] for run in params.runs()}
    found: dict[str, Axes] = defaultdict(dict)
    for name, entry in params.top["sweep"].items():
        where = f"sweep.{name}"
        if not isinstance(entry, dict):
            raise OmrlError(
                f"{where}: give each entry a name of its own, as in "
                "`sweep: {latent: {key: learners.focal.encoder.latent, values: [2, 20]}}`."
            )
        for field in entry.keys() - {"key", "values"}:
            raise unknown(where, field, ["key", "values"])
        match = re.fullmatch(r"(learners|algos)\.([^.]+)\.(.+)", str(entry.get("key")).strip())
        if not match:
            raise OmrlError(
                f"{where}.key: '{entry.get('key')}' is not an option of a learner or a rule, such "
                "as learners.focal.encoder.latent or algos.gcc.candidates."
            )
        section, option = match[1], match[3]
        selected = algos if section == "algos" else set(algos.values())
        owner = pick(f"{where}.key, among the selected {section}", match[2], selected)
        if section == "algos" and option in ("learner", "episodes"):
            raise OmrlError(
                f"{where}.key: `{option}` is not an option to tune. To compare several, use "
                + ("`algo=a+b`." if option == "learner" else "`evaluate.episodes=2+5+10`.")
            )
        if section == "learners" and params.top["train"].get(option, "default") != "default":
            raise OmrlError(f"{where}.key: train.{option} would override it. Set that to default.")
        values = entry.get("values")
        if not isinstance(values, list) or not values or len(set(map(repr, values))) < len(values):
            raise OmrlError(f"{where}.values: give a list of different values, such as [2, 20].")
        own = found[algos[owner] if section == "algos" else owner]
        key = f"{section}.{owner}.{option}"
        if key in own:
            raise OmrlError(f"{where}.key: another entry sweeps {key} too. Join their values.")
        own[key] = values
    for learner, own in found.items():
        if (size := math.prod(map(len, own.values()))) > MOST_SETTINGS:
            raise OmrlError(
                f"sweep: {learner} has {size:,} settings, and the limit is {MOST_SETTINGS:,}. "
                "Sweep fewer values at a time."
            )
    return found


def concerns(own: Axes, algo: str) -> bool:
    return any(key.startswith(("learners.", f"algos.{algo}.")) for key in own)


def add(
    plan: Schedule,
    params: Params,
    datasets: Datasets,
    learner: str,
    own: Axes,
    selected: dict[Run, list[Planned]],
) -> None:
    """Plan every setting's trials. The jobs of its final run wait in `plan.sweep`."""
    tuning = {run: list(map(datasets.for_tuning, data)) for run, data in selected.items()}
    for number, combination in enumerate(itertools.product(*own.values()), 1):
        values = dict(zip(own, combination, strict=True))
        changed = replace(params, top=_changed(params.top, values))
        folders = runs.Folders(
            f"data/models/{{learner}}@{number}",
            f"data/logs/{{learner}}@{number}",
            f"data/tuned/trials/{{algo}}@{number}",
        )
        note = " ({})".format(", ".join(f"{k.split('.', 2)[2]}={v}" for k, v in values.items()))
        setting: dict[str, Any] = {"values": values, "yaml": _entries(changed.top, values)}
        setting |= {"trials": [], "train": [], "evaluate": []}
        for run, data in selected.items():
            trials = runs.jobs(plan, changed, run.algo, tuning[run], folders, note)
            for job in (*trials.train, *trials.evaluate):
                plan.add(job)
            final = runs.jobs(plan, changed, run.algo, data, WINNER)
            setting["trials"] += trials.runs
            setting["train"] += map(asdict, final.train)
            setting["evaluate"] += map(asdict, final.evaluate)
            plan.runs += final.runs * (number == 1)  # every setting's would lie in the same place
        plan.sweep.setdefault(learner, []).append(setting)


def _changed(top: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    for key, value in values.items():
        # A component's name, such as lab.spread:Spread, keeps its dots.
        for part in reversed(re.findall(r"(?<=objectives\.)[\w.]+:\w+|[^.]+", key)):
            value = {part: value}
        top = merge(top, value)
    return top


def _entries(top: dict[str, Any], values: dict[str, Any]) -> dict[str, list[str]]:
    """The lines of params.yaml that hold these values, by section."""
    yaml, lines = YAML(typ="safe"), defaultdict(list)
    yaml.default_flow_style, yaml.width = True, 10_000
    for section, name in dict.fromkeys(tuple(key.split(".")[:2]) for key in values):
        yaml.dump(merge({}, top[section][name]), text := io.StringIO())
        lines[section].append(f"{name}: {text.getvalue().strip()}")
    return lines
